package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/cli/client"
)

func expectExit(t *testing.T, code int, text string, args ...string) {
	t.Helper()
	p := start(t, args...)
	if got := p.exitCode(); got != code || !strings.Contains(p.log(), text) {
		t.Errorf("exit status %d and %q; want %d and %q", got, p.log(), code, text)
	}
}

func saveIn(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestHealthFollowsReadiness(t *testing.T) {
	t.Parallel()
	node := serve(t, t.TempDir())
	node.awaitReady()
	wildcard := strings.TrimPrefix(node.addr("metrics"), "127.0.0.1")
	settings := saveIn(t, t.TempDir(), "warren.toml", fmt.Sprintf("metrics-addr = %q\ncluster-secret-file = \"unreadable\"\n", wildcard))
	expectExit(t, 0, "ready", "health", "--config", settings)
	expectExit(t, 1, "which is off", "health", "--metrics-addr", "off")

	secret := saveIn(t, t.TempDir(), "secret", "sixteen characters")
	lonely := serve(t, t.TempDir(), "--expect", "3", "--join", "127.0.0.1:0", "--cluster-secret-file", secret,
		"--raft-addr", "127.0.0.1:0", "--gossip-addr", "127.0.0.1:0")
	expectExit(t, 1, "not ready: ", "health", "--metrics-addr", lonely.addr("metrics"))
}

func TestAFolderOfDefinitionsIsImportedInOrderWithItsSecrets(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	password := saveIn(t, dir, "password", "\ufeffa\"b\r\n")
	saveIn(t, dir, "1.json", fmt.Sprintf(`{"users": [{"name": "shop", "password": { "$file" : %q }, "tags": []}],
		"vhosts": [{"name": "v", "description": "{\"$file\": \"text stays text\"}"}]}`, password))
	saveIn(t, dir, "2.JSON", `{"permissions": [{"user": "shop", "vhost": "v", "configure": ".*", "write": ".*", "read": ".*"}]}`)
	saveIn(t, dir, "._1.json", "a resource fork")
	node := serve(t, t.TempDir(), "--definitions-file", dir, "--password-hashing", "rabbitmq-sha256")
	node.awaitReady()
	send(t, dial(t, "amqp://shop:a%22b@"+node.addr("amqp")+"/v"), "hello")

	check(t, os.Remove(password))
	for path, reason := range map[string]string{dir: password + ": no such file", t.TempDir(): "has no .json file"} {
		if refused := serve(t, t.TempDir(), "--definitions-file", path); refused.exitCode() != 1 || !strings.Contains(refused.log(), reason) {
			t.Errorf("want a refusal with %q", reason)
		}
	}
}

func TestNoPodGoesWithoutAResize(t *testing.T) {
	down, denied := &client.NetworkError{Err: errors.New("refused")}, &client.Error{Status: http.StatusUnauthorized}
	noService := &client.NetworkError{Err: &net.DNSError{IsNotFound: true}}
	for _, c := range []struct {
		pods, size int
		failure    error
		want       bool
	}{
		{3, 3, down, true}, {3, 3, denied, true}, {0, 3, noService, true}, {1, 3, &client.Error{Status: http.StatusServiceUnavailable}, true},
		{0, 3, down, false}, {3, 5, denied, false}, {3, 1, down, false}, {5, 3, &client.Error{Status: http.StatusConflict}, false},
	} {
		if got := mayScaleWithoutResize(c.pods, c.size, c.failure); got != c.want {
			t.Errorf("%d to %d pods after %#v: got %v", c.pods, c.size, c.failure, got)
		}
	}
}

func TestPodsWithoutAddressesCountInAScaleDown(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) }))
	defer refusing.Close()
	for installed, passes := range map[string]bool{"expect = 3\npprof = true": false, "": false, "pprof = true": true} {
		// One pod has an address, which is as many as are to stay.
		hook := exec.Command(must(os.Executable()), "prepare-replicas", "1", "127.0.0.1", "--url", refusing.URL)
		hook.Env = []string{asWarren, "GORACE=atexit_sleep_ms=0", installedSettings + "=" + installed}
		if out, err := hook.CombinedOutput(); (err == nil) != passes || !passes && !strings.Contains(string(out), "the pods stay") {
			t.Errorf("with %q installed: %s, %v", installed, out, err)
		}
	}
}

func TestARoundTripNeedsTheRightLogin(t *testing.T) {
	t.Parallel()
	node := serve(t, t.TempDir())
	node.awaitReady()
	url := "amqp://" + node.addr("amqp")
	expectExit(t, 0, "confirmed and received", "round-trip", url)
	expectExit(t, 1, `as "guest"`, "round-trip", url, "--password-file", saveIn(t, t.TempDir(), "password", "wrong"))
}
