package fedtest

import (
	"maps"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// buffer is where east holds the exchange x for west.
const buffer = "federation: x -> west"

// pair has the inbox x at west follow east, through a proxy.
func pair(t *testing.T, settings Object) (east, west *Site, path *Proxy) {
	t.Helper()
	t.Parallel()
	east, west = Start(t, "east", 1, "--password-hashing", "rabbitmq-sha256"), Start(t, "west", 1)
	path = NewProxy(t, east.Addrs().AMQP, 0)
	upstream := Object{"uri": path.URI(), "reconnect-delay": 1}
	maps.Copy(upstream, settings)
	west.Inbox("x")
	west.Follow("x", upstream)
	west.AwaitLink("x", "runs", Runs)
	return east, west, path
}

// warren runs a command against a site, and gives its output.
func warren(s *Site, status int, args ...string) string {
	s.t.Helper()
	p := testcluster.RunIn(s.t, "", []string{"WARREN_URL=" + s.URL()}, args...)
	if got := p.Wait(); got != status {
		s.t.Fatalf("warren %q exited with status %d, not %d", args, got, status)
	}
	return p.Log()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
