package api

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// logIn returns the cookie of a new session.
func (c caller) logIn() *http.Cookie {
	c.t.Helper()
	login := fmt.Sprintf(`{"username":%q,"password":%q}`, c.user, c.password)
	cookie, err := http.ParseSetCookie(c.as("", "").must("POST", "session", login).header.Get("Set-Cookie"))
	if err != nil {
		c.t.Fatal(err)
	}
	return cookie
}

// inSession calls with the cookie alone.
func (c caller) inSession(cookie *http.Cookie) caller {
	return c.as("", "").with("Cookie", cookie.Name+"="+cookie.Value)
}

func TestASessionEndsWithItsPassword(t *testing.T) {
	admin := startNode(t)
	admin.addUser("ann", "management")
	admin.addUser("app", "")
	visitor := admin.as("", "")
	visitor.expect("POST", "session", `{"username":"ann","password":"wrong"}`, 401, "")
	visitor.expect("POST", "session", `{"username":"app","password":"app"}`, 401, "Not management user")
	cookie, err := http.ParseSetCookie(visitor.must("POST", "session", `{"username":"ann","password":"ann"}`).header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Fatalf("cookie %v, %v", cookie, err)
	}
	page := visitor.with("Cookie", cookie.Name+"="+cookie.Value)
	page.shows("whoami", `{"name":"ann","tags":["management"]}`)

	asGuest := strings.Replace(cookie.Value, ".YW5u.", ".Z3Vlc3Q.", 1)
	visitor.with("Cookie", cookie.Name+"="+asGuest).expect("GET", "whoami", "", 401, "")
	for _, path := range []string{"definitions", "global-parameters", "parameters"} {
		if got := admin.must("GET", path, "").body; strings.Contains(got, "session_key") {
			t.Errorf("%s shows the key that signs sessions", path)
		}
	}
	admin.expect("PUT", "global-parameters/internal_session_key", `{"value":"known"}`, 400, "set by the cluster")

	admin.must("PUT", "users/ann", `{"password_hash":"`+rabbitHash("other")+`","tags":"management"}`)
	page.expect("GET", "whoami", "", 401, "has a new password")
}

func TestALogoutHoldsOnEveryNodeAndStatusNeedsNoMajority(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	first, second := guestOf(t, cluster.Nodes[0]), guestOf(t, cluster.Nodes[1])
	ended, kept := first.logIn(), first.logIn()
	second.inSession(ended).must("GET", "whoami", "")
	first.inSession(ended).must("DELETE", "session", "")
	second.inSession(ended).expect("GET", "whoami", "", 401, "logged out")
	second.inSession(kept).must("GET", "overview", "")
	if got := second.must("GET", "definitions", "").body; strings.Contains(got, "session") {
		t.Errorf("the export shows the logout: %s", got)
	}

	testcluster.Kill(cluster.Nodes[0], cluster.Nodes[2])
	second.inSession(kept).expect("GET", "overview", "", 503, "")
	second.inSession(kept).expect("DELETE", "session", "", 503, "")
	second.inSession(ended).expect("GET", "nodes", "", 401, "logged out")
	second.expect("POST", "session", `{"username":"guest","password":"wrong"}`, 401, "")
	for _, cookie := range []*http.Cookie{kept, second.logIn()} {
		second.inSession(cookie).shows("nodes?columns=running", `[{"running":false},{"running":true},{"running":false}]`)
		second.inSession(cookie).expect("GET", "cluster", "", 200, `"quorum":false`)
		second.inSession(cookie).expect("GET", "users", "", 503, "")
	}
}

func TestStatusNeedsNoMajorityAfterARestartOfAYoungCluster(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	survivor := cluster.Nodes[0]
	testcluster.Eventually(t, "the first user is in a snapshot", func() error {
		if _, metrics := survivor.Probe("/metrics"); !strings.Contains(metrics, "warren_snapshot_duration_seconds_count 1") {
			return errors.New("there is none")
		}
		return nil
	})
	cluster.Stop()
	survivor.Start()
	survivor.AwaitLog("started")
	admin := guestOf(t, survivor)
	admin.expect("GET", "doctor", "", 200, "no_majority")
	admin.inSession(admin.logIn()).expect("GET", "cluster", "", 200, `"quorum":false`)
}

func TestLogoutsPastTheLimitStillHold(t *testing.T) {
	admin := startNode(t)
	ann := admin.addUser("ann", "management")
	anotherUsers, oldest := admin.logIn(), ann.logIn()
	var ended []*http.Cookie
	for range maxLogoutsPerUser + 3 {
		cookie := ann.logIn()
		ann.inSession(cookie).must("DELETE", "session", "")
		ended = append(ended, cookie)
	}
	for _, cookie := range append(ended, oldest) {
		ann.inSession(cookie).expect("GET", "whoami", "", 401, "logged out")
	}
	admin.inSession(anotherUsers).must("GET", "whoami", "")
	ann.inSession(ann.logIn()).must("GET", "whoami", "")
}

func TestTheCookieIsSecureBehindTLS(t *testing.T) {
	t.Parallel()
	// The proxy's certificate serves the node's own HTTPS port too.
	node := testcluster.New(t, 1).Nodes[0]
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: node.Addrs.HTTP})
		r.SetXForwarded()
	}})
	t.Cleanup(proxy.Close)
	ownAddr := testcluster.FreeAddrs(t).HTTP
	both := saveKeyPair(t, proxy.TLS.Certificates[0])
	node.Flags = append(node.Flags, "--https-addr", ownAddr, "--tls-cert-file", both, "--tls-key-file", both)
	node.Restart()

	for _, base := range []string{proxy.URL, "https://" + ownAddr} {
		browser := *proxy.Client()
		browser.Jar, _ = cookiejar.New(nil) // it fails only with options
		login, err := browser.Post(base+"/api/session", "application/json", strings.NewReader(`{"username":"guest","password":"guest"}`))
		if err != nil {
			t.Fatal(err)
		}
		login.Body.Close()
		if cookies := login.Cookies(); len(cookies) != 1 || !cookies[0].Secure || !cookies[0].HttpOnly {
			t.Errorf("%s sets %v", base, cookies)
		}
		resumed, err := browser.Get(base + "/api/whoami")
		if err != nil {
			t.Fatal(err)
		}
		resumed.Body.Close()
		if resumed.StatusCode != http.StatusOK {
			t.Errorf("%s answers its own cookie with %s", base, resumed.Status)
		}
	}
	if guestOf(t, node).logIn().Secure {
		t.Error("the cookie of plain HTTP is secure, so a browser would not send it back")
	}
}

// saveKeyPair writes a certificate and its key to one file, and returns its path.
func saveKeyPair(t *testing.T, pair tls.Certificate) string {
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(t.TempDir(), "pair.pem")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
