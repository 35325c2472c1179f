package amqp091

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	library "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/memorybroker"
	"github.com/warren-broker/warren/transport"
)

const patience = 30 * time.Second

// guestOnly lets in guest, by password or by the name in a certificate.
type guestOnly struct{}

func (guestOnly) Identify(_ context.Context, user, password string, _ netip.Addr) (auth.Identity, error) {
	if user == "panic" {
		panic("a bug in the authenticator")
	}
	if user != "guest" || password != "guest" {
		return auth.Identity{}, auth.Refuse("login was refused")
	}
	return auth.Stored(command.User{Name: user}), nil
}

func (guestOnly) Certificate(_ context.Context, cert *x509.Certificate, _ netip.Addr) (string, error) {
	return cert.Subject.CommonName, nil
}

// logBook is a log that tests can read while connections write to it.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// take returns the log so far, and empties it.
func (l *logBook) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.text.Reset()
	return l.text.String()
}

// node is a server on a loopback port, in front of a state machine of its own.
type node struct {
	*transport.Server
	t       testing.TB
	broker  *memorybroker.Broker
	log     *logBook
	address string

	mu      sync.Mutex
	sockets []net.Conn
	conns   []*transport.Conn
}

func startNode(t testing.TB, config transport.Config, adjust ...func(*transport.Bounds)) *node {
	n := newNode(t, config, adjust...)
	n.address = n.listen(plain)
	return n
}

func plain(l net.Listener) net.Listener { return l }

// newNode is startNode without a listener.
func newNode(t testing.TB, config transport.Config, adjust ...func(*transport.Bounds)) *node {
	n := &node{t: t, broker: memorybroker.New(t), log: &logBook{}}
	config.Broker, config.Auth, config.Version = n.broker, guestOnly{}, "1.2.3"
	config.Logger = slog.New(slog.NewTextHandler(n.log, nil))
	config.Bounds = config.DefaultBounds()
	for _, change := range adjust {
		change(&config.Bounds)
	}
	n.Server = transport.NewServer(config)
	t.Cleanup(func() {
		n.broker.Resume()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		must(t, n.Shutdown(ctx))
		if stats := n.Stats(); stats.Sockets != 0 || stats.BlockedConnections != 0 || stats.PublishingChannels != 0 {
			t.Errorf("after shutdown the stats are %+v", stats)
		}
		if log := n.log.take(); strings.Contains(log, "panicked") {
			t.Error(log)
		}
	})
	return n
}

func (n *node) listen(wrap func(net.Listener) net.Listener) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(n.t, err)
	n.serve(wrap(recordingListener{l, n}))
	return l.Addr().String()
}

func (n *node) serve(l net.Listener) {
	protocol := Protocol
	protocol.NewCodec = func(conn *transport.Conn) transport.Codec {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.conns = append(n.conns, conn)
		return Protocol.NewCodec(conn)
	}
	go func() {
		if err := n.Serve(l, protocol); err != nil {
			n.t.Error(err)
		}
	}()
}

// recordingListener keeps the server's sockets for its node.
type recordingListener struct {
	net.Listener
	node *node
}

func (l recordingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err == nil {
		l.node.mu.Lock()
		defer l.node.mu.Unlock()
		l.node.sockets = append(l.node.sockets, socket)
	}
	return socket, err
}

// library opens a channel with amqp091-go, on a connection of its own.
func (n *node) library() (*library.Connection, *library.Channel) {
	n.t.Helper()
	connection, err := library.Dial("amqp://guest:guest@" + n.address)
	must(n.t, err)
	n.t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := connection.Channel()
	must(n.t, err)
	return connection, channel
}

func (n *node) depth(queue string) command.Depth { return n.broker.Depth(queue) }

func (n *node) awaitDepth(queue string, ready, unacked int64) {
	n.t.Helper()
	eventually(n.t, "the depth of "+queue, func() bool {
		depth := n.depth(queue)
		return depth.Ready == ready && depth.Unacked == unacked
	})
}

// client speaks AMQP frame by frame.
type client struct {
	net.Conn
	t            testing.TB
	unread       []byte
	heartbeats   int
	largestFrame int
}

func (n *node) dial() *client {
	n.t.Helper()
	socket, err := net.Dial("tcp", n.address)
	must(n.t, err)
	must(n.t, socket.SetDeadline(time.Now().Add(patience)))
	n.t.Cleanup(func() { _ = socket.Close() })
	return &client{Conn: socket, t: n.t}
}

// connect logs in, opens channel 1 and declares the queue "q".
func (n *node) connect() *client { return n.connectTuned(amqp.ConnectionTuneOK{}) }

func (n *node) connectTuned(tuning amqp.ConnectionTuneOK) *client {
	n.t.Helper()
	c := n.dial()
	c.write(login(tuning))
	expect[*amqp.ConnectionStart](c, 0)
	expect[*amqp.ConnectionTune](c, 0)
	expect[*amqp.ConnectionOpenOK](c, 0)
	c.open(1)
	c.send(1, &amqp.QueueDeclare{Queue: "q", Durable: true})
	expect[*amqp.QueueDeclareOK](c, 1)
	return c
}

func startOK(mechanism, response string) []byte {
	capabilities := amqp.Table{}.Append("connection.blocked", amqp.Bool(true))
	return frames(0, &amqp.ConnectionStartOK{
		Mechanism: mechanism, Response: response, ClientProperties: amqp.Table{}.Append("capabilities", amqp.Nested(capabilities)),
	})
}

// login is the client's whole side of a handshake.
func login(tuning amqp.ConnectionTuneOK) []byte {
	return join([]byte(amqp.ProtocolHeader), startOK("PLAIN", "\x00guest\x00guest"), frames(0, &tuning, &amqp.ConnectionOpen{VirtualHost: "/"}))
}

func join(parts ...[]byte) []byte { return bytes.Join(parts, nil) }

func frames(number uint16, methods ...amqp.Method) (data []byte) {
	for _, method := range methods {
		data = method.AppendFrame(data, number)
	}
	return data
}

// messageStart is a mandatory publish to a queue, without its body.
func messageStart(number uint16, queue string, bodyBytes int, properties []byte) []byte {
	data := frames(number, &amqp.BasicPublish{RoutingKey: []byte(queue), Mandatory: true})
	return amqp.AppendContentHeader(data, number, uint64(bodyBytes), properties)
}

func bodyFrames(number uint16, body []byte) []byte {
	return amqp.AppendBody(nil, number, body, transport.MaxFrameMax)
}

func message(number uint16, queue, body string) []byte {
	return join(messageStart(number, queue, len(body), nil), bodyFrames(number, []byte(body)))
}

func (c *client) write(parts ...[]byte) {
	c.t.Helper()
	_, err := c.Write(join(parts...))
	must(c.t, err)
}

func (c *client) send(number uint16, methods ...amqp.Method) {
	c.t.Helper()
	c.write(frames(number, methods...))
}

func (c *client) open(number uint16) {
	c.t.Helper()
	c.send(number, &amqp.ChannelOpen{})
	expect[*amqp.ChannelOpenOK](c, number)
}

// sync returns once all that was sent on the channel has been applied.
func (c *client) sync(number uint16) {
	c.t.Helper()
	c.send(number, &amqp.ChannelFlow{Active: true})
	expect[*amqp.ChannelFlowOK](c, number)
}

func (c *client) anyFrame() amqp.Frame {
	c.t.Helper()
	for {
		frame, size, err := amqp.ParseFrame(c.unread, 2*transport.MaxFrameMax)
		if err == nil {
			c.unread, c.largestFrame = c.unread[size:], max(c.largestFrame, size)
			return frame
		}
		if !errors.Is(err, amqp.ErrNeedMore) {
			c.t.Fatal(err)
		}
		more := make([]byte, max(size-len(c.unread), 16<<10))
		n, err := c.Read(more)
		must(c.t, err)
		c.unread = append(c.unread, more[:n]...)
	}
}

// frame returns the next frame that is no heartbeat.
func (c *client) frame() amqp.Frame {
	c.t.Helper()
	for {
		if frame := c.anyFrame(); frame.Type != amqp.FrameHeartbeat {
			return frame
		}
		c.heartbeats++
	}
}

func (c *client) method() (amqp.Method, uint16) {
	c.t.Helper()
	frame := c.frame()
	equal(c.t, "frame type", frame.Type, amqp.FrameMethod)
	method, err := amqp.DecodeMethod(frame.Payload)
	must(c.t, err)
	return method, frame.Channel
}

func expect[M amqp.Method](c *client, number uint16) M {
	c.t.Helper()
	method, got := c.method()
	typed, ok := method.(M)
	if !ok || got != number {
		c.t.Fatalf("got %s %+v on channel %d, want %T on channel %d", method.ID(), method, got, typed, number)
	}
	return typed
}

func (c *client) body() string {
	c.t.Helper()
	bodyBytes, _, err := amqp.ParseContentHeader(c.frame().Payload)
	must(c.t, err)
	var body []byte
	for uint64(len(body)) < bodyBytes {
		frame := c.frame()
		equal(c.t, "frame type", frame.Type, amqp.FrameBody)
		body = append(body, frame.Payload...)
	}
	return string(body)
}

func (c *client) get(number uint16) (*amqp.BasicGetOK, string) {
	c.t.Helper()
	c.send(number, &amqp.BasicGet{Queue: "q"})
	return expect[*amqp.BasicGetOK](c, number), c.body()
}

// expectClose reads a connection.close, answers it, and sees the socket close.
func (c *client) expectClose(code amqp.ReplyCode, words string) {
	c.t.Helper()
	got := expect[*amqp.ConnectionClose](c, 0)
	if got.ReplyCode != code || !strings.Contains(got.ReplyText, words) {
		c.t.Fatalf("closed with %d %q, want %d with %q", got.ReplyCode, got.ReplyText, code, words)
	}
	c.send(0, &amqp.ConnectionCloseOK{})
	c.expectHangUp()
}

// expectHangUp returns what came before the server closed the socket.
func (c *client) expectHangUp() []byte {
	c.t.Helper()
	rest, err := io.ReadAll(c)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the server kept the socket open")
	}
	return append(c.unread, rest...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}
