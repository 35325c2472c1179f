//go:build interop

package interop

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const page = `<!doctype html><script type="module">
const query = new URLSearchParams(location.search);
const body = await import("./" + query.get("script") + ".js").then((script) => script.default(query)).then(() => "passed", String);
await fetch("outcome", { method: "POST", body });
</script>`

// inBrowser runs the default export of a script in clients/web, in Chromium, and
// gives it the query. Its page has another origin than any node.
func inBrowser(t *testing.T, script string, query url.Values) {
	t.Helper()
	outcome := make(chan string, 1)
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServer(http.Dir("clients/web")))
	mux.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	mux.HandleFunc("POST /outcome", func(_ http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		outcome <- string(text)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	query.Set("script", script)
	start(t, "", cmp.Or(os.Getenv("CHROMIUM"), "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir="+t.TempDir(),
		// The browser's own services have no business on the network.
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*", "--no-proxy-server", "--disable-background-networking",
		"--remote-debugging-port=0", server.URL+"/page?"+query.Encode())
	if got := testcluster.Receive(t, "the page's outcome", outcome); got != "passed" {
		t.Fatal(got)
	}
}
