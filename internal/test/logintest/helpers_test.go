package logintest

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/auth/certs"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, err)
	}
}

func writeFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func trusting(t *testing.T, caFile string) *tls.Config {
	roots, err := certs.Authorities(caFile)
	check(t, err)
	return &tls.Config{RootCAs: roots}
}

// caller is one login at one node. Without a user, the password is a token.
type caller struct {
	t              *testing.T
	node           *testcluster.Node
	user, password string
}

func guest(t *testing.T, node *testcluster.Node) caller { return caller{t, node, "guest", "guest"} }

func (c caller) dial(vhost string) (*amqp.Connection, error) {
	login := &amqp.PlainAuth{Username: c.user, Password: c.password}
	conn, err := amqp.DialConfig("amqp://"+c.node.Addrs.AMQP, amqp.Config{SASL: []amqp.Authentication{login}, Vhost: vhost})
	if err == nil {
		c.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (c caller) open() (*amqp.Connection, *amqp.Channel) {
	c.t.Helper()
	conn, err := c.dial("/")
	check(c.t, err)
	channel, err := conn.Channel()
	check(c.t, err)
	return conn, channel
}

func (c caller) declare(queue string) error {
	c.t.Helper()
	conn, channel := c.open()
	defer conn.Close()
	_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	return err
}

func (c caller) call(method, path, body string) (status int, answer string) {
	c.t.Helper()
	request, err := http.NewRequest(method, "http://"+c.node.Addrs.HTTP+"/api/"+path, strings.NewReader(body))
	check(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.password)
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	return send(c.t, http.DefaultClient, request)
}

func send(t *testing.T, client *http.Client, request *http.Request) (status int, answer string) {
	t.Helper()
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

// expect checks the status, and that the answer has each text, or lacks one that starts with "!".
func (c caller) expect(method, path, body string, status int, texts ...string) {
	c.t.Helper()
	got, answer := c.call(method, path, body)
	if got != status {
		c.t.Errorf("%s %s: want %d, got %d %s", method, path, status, got, answer)
	}
	wantTexts(c.t, answer, texts...)
}

func wantTexts(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, lacks := strings.CutPrefix(text, "!"); strings.Contains(got, text) == lacks {
			t.Errorf("should have %q: %v, in %.1000s", text, !lacks, got)
		}
	}
}

// run gives the output of a subcommand, followed by its exit status.
func run(t *testing.T, node *testcluster.Node, input string, args ...string) string {
	process := testcluster.RunBinary(t, "", input, append(args, "--url", node.Addrs.HTTP)...)
	status := process.Wait()
	return fmt.Sprintf("%sexit %d", process.Log(), status)
}

// wantUnwritten searches a node's output, its data folder and a backup.
func wantUnwritten(t *testing.T, node *testcluster.Node, secret string) {
	t.Helper()
	status, backup := guest(t, node).call("GET", "cluster/backup", "")
	if status != http.StatusOK || strings.Contains(node.Log()+backup, secret) {
		t.Errorf("the log or the backup (status %d) has the secret", status)
	}
	check(t, filepath.WalkDir(node.DataDir, func(path string, entry os.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s has the secret", path)
		}
		return err
	}))
}
