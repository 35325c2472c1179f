package stomp

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/memorybroker"
	"github.com/warren-broker/warren/internal/test/stomptest"
	"github.com/warren-broker/warren/transport"
)

const patience = 60 * time.Second

var text = stomptest.Text

// anyone takes each user's name as the password.
type anyone struct{}

func (anyone) Identify(_ context.Context, user, password string, _ netip.Addr) (auth.Identity, error) {
	if user != password {
		return auth.Identity{}, amqp.ConnectionError(amqp.AccessRefused, "wrong password %q", password)
	}
	return auth.Stored(command.User{Name: user}), nil
}

func (anyone) Certificate(_ context.Context, cert *x509.Certificate, _ netip.Addr) (string, error) {
	return cert.Subject.CommonName, nil
}

// node is a server on a loopback port, in front of a state machine of its own.
type node struct {
	*memorybroker.Broker
	t       *testing.T
	server  *transport.Server
	address string
}

func startNode(t *testing.T) *node {
	t.Parallel()
	n := &node{Broker: memorybroker.New(t), t: t}
	n.server = transport.NewServer(transport.Config{Broker: n.Broker, Auth: anyone{}, MaxMessageBytes: 4 << 20})
	n.address = n.serve(Protocol, func(l net.Listener) net.Listener { return l })
	t.Cleanup(func() {
		n.Resume()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		must(t, n.server.Shutdown(ctx))
	})
	return n
}

func (n *node) serve(protocol transport.Protocol, wrap func(net.Listener) net.Listener) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(n.t, err)
	go func() {
		if err := n.server.Serve(wrap(l), protocol); err != nil {
			n.t.Error(err)
		}
	}()
	return l.Addr().String()
}

func (n *node) connect(headers ...string) *stomptest.Client {
	n.t.Helper()
	return stomptest.Dial(n.t, n.address).Connect(headers...)
}

// fill sends messages to a queue, and waits for them to be there.
func (n *node) fill(queue string, bodies ...string) {
	n.t.Helper()
	c := n.connect()
	for _, body := range bodies {
		c.Publish("/queue/"+queue, body)
	}
	c.Do("DISCONNECT")
	c.Close()
}

func (n *node) awaitDepth(queue string, ready, unacked int) {
	n.t.Helper()
	eventually(n.t, "the depth of "+queue, func() bool {
		depth := n.Depth(queue)
		return int(depth.Ready) == ready && int(depth.Unacked) == unacked
	})
}

func (n *node) hasQueue(name string) (found bool) {
	n.Query(func(view command.View) { _, found = view.Queue("/", name) })
	return found
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up on %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ackOf(f stomptest.Frame) string { return "id:" + f.Headers["ack"] }
