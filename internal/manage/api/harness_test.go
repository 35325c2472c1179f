package api

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// caller makes requests to a real node as one user.
type caller struct {
	t              *testing.T
	node           *testcluster.Node
	user, password string
	header         http.Header
}

// startNode runs a node for one parallel test, and returns its administrator.
func startNode(t *testing.T, flags ...string) caller {
	t.Helper()
	t.Parallel()
	return guestOf(t, testcluster.Start(t, 1, flags...).Nodes[0])
}

func guestOf(t *testing.T, node *testcluster.Node) caller {
	return caller{t: t, node: node, user: "guest", password: "guest"}
}

func (c caller) as(user, password string) caller {
	c.user, c.password = user, password
	return c
}

func (c caller) with(name, value string) caller {
	c.header = http.Header{name: {value}}
	return c
}

type answer struct {
	status int
	header http.Header
	body   string
}

var webClient = &http.Client{Timeout: testcluster.Patience}

func (c caller) call(method, path, body string) answer {
	c.t.Helper()
	r, err := http.NewRequest(method, "http://"+c.node.Addrs.HTTP+"/api/"+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	if c.header != nil {
		r.Header = c.header.Clone()
	}
	if c.user != "" {
		r.SetBasicAuth(c.user, c.password)
	}
	response, err := webClient.Do(r)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

// must ends the test unless the call succeeds.
func (c caller) must(method, path, body string) answer {
	c.t.Helper()
	got := c.call(method, path, body)
	if got.status/100 != 2 {
		c.t.Fatalf("%s %s: %d %s", method, path, got.status, got.body)
	}
	return got
}

// expect checks the status, and that the body has the text.
func (c caller) expect(method, path, body string, status int, text string) answer {
	c.t.Helper()
	got := c.call(method, path, body)
	if got.status != status || !strings.Contains(got.body, text) {
		c.t.Errorf("%s %s %.80q as %q: got %d %.300s, want %d with %q", method, path, body, c.user, got.status, got.body, status, text)
	}
	return got
}

// shows checks that a GET gives just this JSON.
func (c caller) shows(path, want string) {
	c.t.Helper()
	if got := c.must("GET", path, "").body; !reflect.DeepEqual(parsed[any](c.t, got), parsed[any](c.t, want)) {
		c.t.Errorf("GET %s:\n got %s\nwant %s", path, got, want)
	}
}

func parsed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.300s", err, text)
	}
	return value
}

func encoded(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// rabbitHash is how RabbitMQ stores a password.
func rabbitHash(password string) string {
	const salt = "salt"
	sum := sha256.Sum256([]byte(salt + password))
	return base64.StdEncoding.EncodeToString(append([]byte(salt), sum[:]...))
}

// addUser makes a user whose password is its name.
func (c caller) addUser(name, tags string) caller {
	c.t.Helper()
	c.must("PUT", "users/"+name, fmt.Sprintf(`{"password_hash":%q,"tags":%q}`, rabbitHash(name), tags))
	return c.as(name, name)
}

func (c caller) permit(vhost, user, pattern string) {
	c.t.Helper()
	c.must("PUT", "permissions/"+vhost+"/"+user, fmt.Sprintf(`{"configure":%[1]q,"write":%[1]q,"read":%[1]q}`, pattern))
}

// send publishes text straight to a queue of the default vhost.
func (c caller) send(queue, text string) {
	c.t.Helper()
	c.must("POST", "exchanges/%2F/amq.default/publish", fmt.Sprintf(`{"routing_key":%q,"properties":{},"payload":%q,"payload_encoding":"string"}`, queue, text))
}
