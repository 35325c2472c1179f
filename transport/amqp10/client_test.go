package amqp10

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/memorybroker"
	"github.com/warren-broker/warren/transport"
	codec091 "github.com/warren-broker/warren/transport/amqp091"
)

const patience = 30 * time.Second

// tokenUser logs in with a token that may only read.
const tokenUser = "bearer"

// checkToken takes a scope for a token.
func checkToken(_ context.Context, token string) (auth.Identity, error) {
	if err := auth.CheckScope(token); err != nil {
		return auth.Identity{}, amqp.ConnectionError(amqp.AccessRefused, "%v", err)
	}
	return auth.NewOutsider(auth.OAuth, tokenUser, []string{token}, func(string) string { return "" })
}

// anyUser lets in every user whose password is their name.
type anyUser struct{}

func (anyUser) Identify(ctx context.Context, user, password string, _ netip.Addr) (auth.Identity, error) {
	if user == tokenUser {
		return checkToken(ctx, "read:*/*")
	}
	if user != password {
		return auth.Identity{}, amqp.ConnectionError(amqp.AccessRefused, "login was refused")
	}
	return auth.Stored(command.User{Name: user}), nil
}

func (anyUser) Certificate(context.Context, *x509.Certificate, netip.Addr) (string, error) {
	return "guest", nil
}

func (anyUser) Anonymous(context.Context, netip.Addr) (string, error) { return "guest", nil }

// panicWatch fails a test whose server logs a panic.
type panicWatch struct{ t testing.TB }

func (w panicWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "panicked") {
		w.t.Error(string(line))
	}
	return len(line), nil
}

// server serves both versions of AMQP on a loopback port, in front of a state machine of its own.
type server struct {
	*transport.Server
	t       testing.TB
	ctx     context.Context
	broker  *memorybroker.Broker
	address string
	channel *amqp091.Channel
}

func start(t *testing.T, config transport.Config) *server {
	t.Parallel()
	return startAlone(t, config)
}

func startAlone(t testing.TB, config transport.Config) *server {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	s := &server{t: t, ctx: ctx, broker: memorybroker.New(t)}
	config.Broker, config.Auth, config.Logger = s.broker, anyUser{}, slog.New(slog.NewTextHandler(panicWatch{t}, nil))
	s.Server = transport.NewServer(config)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s.address = l.Addr().String()
	go func() { _ = s.Serve(l, codec091.Protocol, Protocol) }()
	t.Cleanup(func() {
		defer cancel()
		s.broker.Resume()
		must(t, s.Shutdown(ctx))
		if stats := s.Stats(); stats.Sockets+stats.BlockedConnections+stats.PublishingChannels != 0 {
			t.Errorf("after shutdown the stats are %+v", stats)
		}
	})
	old, err := amqp091.Dial("amqp://guest:guest@" + s.address)
	must(t, err)
	t.Cleanup(func() { _ = old.Close() })
	s.channel, err = old.Channel()
	must(t, err)
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func (s *server) declare(queue string, arguments amqp091.Table) {
	s.t.Helper()
	_, err := s.channel.QueueDeclare(queue, true, false, false, false, arguments)
	must(s.t, err)
}

// fill publishes in 0-9-1, and returns once the messages are in their queue.
func (s *server) fill(queue string, bodies ...string) {
	s.t.Helper()
	for _, body := range bodies {
		must(s.t, s.channel.Publish("", queue, false, false, amqp091.Publishing{Body: []byte(body)}))
	}
	_, err := s.channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(s.t, err)
}

func (s *server) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (s *server) awaitDepth(queue string, ready, unacked int64) {
	s.t.Helper()
	s.await("the depth of "+queue, func() bool {
		depth := s.broker.Depth(queue)
		return depth.Ready == ready && depth.Unacked == unacked
	})
}

// session opens one with go-amqp, on a connection of its own.
func (s *server) session(user string) *library.Session {
	s.t.Helper()
	conn, err := library.Dial(s.ctx, "amqp://"+user+":"+user+"@"+s.address, nil)
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(s.ctx, nil)
	must(s.t, err)
	return session
}

func (s *server) sender(target string) *library.Sender {
	s.t.Helper()
	sender, err := s.session("guest").NewSender(s.ctx, target, nil)
	must(s.t, err)
	return sender
}

func (s *server) receiver(source string, options *library.ReceiverOptions) *library.Receiver {
	s.t.Helper()
	receiver, err := s.session("guest").NewReceiver(s.ctx, source, options)
	must(s.t, err)
	return receiver
}

func (s *server) receive(from *library.Receiver) *library.Message {
	s.t.Helper()
	m, err := from.Receive(s.ctx, nil)
	must(s.t, err)
	return m
}

func (s *server) outcome(to *library.Sender, m *library.Message) library.DeliveryState {
	s.t.Helper()
	receipt, err := to.SendWithReceipt(s.ctx, m, nil)
	must(s.t, err)
	state, err := receipt.Wait(s.ctx)
	must(s.t, err)
	return state
}

func wantCondition(t testing.TB, err error, want proto.Condition) {
	t.Helper()
	if cause, ok := errors.AsType[*library.Error](err); !ok || string(cause.Condition) != string(want) {
		t.Fatalf("got %v, want %s", err, want)
	}
}

// rawClient sends frames that a library would not, and sees each that it gets.
type rawClient struct {
	t        testing.TB
	socket   net.Conn
	unread   []byte
	sent     uint32 // deliveries
	received uint32 // transfers
	window   uint32
}

func (s *server) connect() *rawClient {
	socket, err := net.Dial("tcp", s.address)
	must(s.t, err)
	s.t.Cleanup(func() { _ = socket.Close() })
	must(s.t, socket.SetDeadline(time.Now().Add(patience)))
	return &rawClient{t: s.t, socket: socket}
}

func handshake(frameMax uint32) []byte {
	login := proto.NewFrame([]byte(proto.SASLHeader), 0, proto.SASLInitType)
	open := proto.Open{ContainerID: "raw", FrameMax: frameMax, ChannelMax: 7}
	return open.AppendFrame(append(login.Symbol("ANONYMOUS").EndFrame(0), proto.Header...))
}

// raw begins a session on channel 0.
func (s *server) raw(frameMax, window uint32) *rawClient {
	c := s.connect()
	c.window = window
	begin := proto.Begin{IncomingWindow: window, OutgoingWindow: openWindow, HandleMax: 99}
	c.write(begin.AppendFrame(handshake(frameMax), 0))
	c.expectHandshake()
	c.expect(proto.BeginType)
	return c
}

func (c *rawClient) expectHandshake() (open proto.Frame) {
	c.t.Helper()
	c.expectHeader(proto.SASLHeader)
	c.expect(proto.SASLMechanismsType)
	c.expect(proto.SASLOutcomeType)
	c.expectHeader(proto.Header)
	return c.expect(proto.OpenType)
}

func (c *rawClient) write(frames []byte) {
	c.t.Helper()
	_, err := c.socket.Write(frames)
	must(c.t, err)
}

func (c *rawClient) fill(size int) {
	c.t.Helper()
	for len(c.unread) < size {
		buffer := make([]byte, 64<<10)
		n, err := c.socket.Read(buffer)
		must(c.t, err)
		c.unread = append(c.unread, buffer[:n]...)
	}
}

func (c *rawClient) expectHeader(want string) {
	c.t.Helper()
	c.fill(len(want))
	equal(c.t, "header", string(c.unread[:len(want)]), want)
	c.unread = c.unread[len(want):]
}

func (c *rawClient) expect(want proto.Descriptor) proto.Frame {
	c.t.Helper()
	frame := c.next()
	for want != proto.FlowType && renewsWindow(frame) {
		frame = c.next()
	}
	if frame.Type != want {
		c.t.Fatalf("got performative 0x%x %q, want 0x%x", uint64(frame.Type), frame.Fields.Data(), uint64(want))
	}
	return frame
}

func renewsWindow(frame proto.Frame) bool {
	const handleField = 4
	return frame.Type == proto.FlowType && frame.Fields.At(handleField).IsNull()
}

func (c *rawClient) next() proto.Frame {
	c.t.Helper()
	for {
		frame, size, err := proto.ParseFrame(c.unread, transport.MaxFrameMax)
		if errors.Is(err, amqp.ErrNeedMore) {
			c.fill(size)
			continue
		}
		must(c.t, err)
		c.unread = c.unread[size:]
		if frame.Type == proto.TransferType {
			c.received++
		}
		return frame
	}
}

func terminus(kind proto.Descriptor, address string) proto.Value {
	return (&proto.Terminus{Type: kind, Address: address}).Value()
}

func (c *rawClient) attachSender(handle uint32, target proto.Value, receiverMode uint8) {
	c.t.Helper()
	attach := proto.Attach{Name: "to", Handle: handle, Role: proto.Sender, ReceiverMode: receiverMode, Target: target}
	c.write(attach.AppendFrame(nil, 0))
	c.expect(proto.AttachType)
	c.expect(proto.FlowType)
}

func (c *rawClient) attachReceiver(handle uint32, source proto.Value, senderMode uint8) {
	c.t.Helper()
	attach := proto.Attach{Name: "from", Handle: handle, Role: proto.Receiver, SenderMode: senderMode, Source: source}
	c.write(attach.AppendFrame(nil, 0))
	c.expect(proto.AttachType)
}

func (c *rawClient) flow(flow proto.Flow) {
	flow.NextIncomingID, flow.IncomingWindow, flow.OutgoingWindow = proto.Some(c.received), c.window, openWindow
	c.write(flow.AppendFrame(nil, 0))
}

func credit(handle, count, grant uint32) proto.Flow {
	return proto.Flow{Handle: proto.Some(handle), DeliveryCount: proto.Some(count), LinkCredit: proto.Some(grant)}
}

func (c *rawClient) expectFlow() (flow proto.Flow) {
	c.t.Helper()
	_ = flow.Parse(c.expect(proto.FlowType).Fields)
	return flow
}

// sync returns once the reader has dealt with all that was sent, and fails if the broker says anything else first.
func (c *rawClient) sync() {
	c.t.Helper()
	c.flow(proto.Flow{Echo: true})
	c.expect(proto.FlowType)
}

// transferInParts sends a delivery in frames of an odd size, and with abort gives it up in place of the last.
func (c *rawClient) transferInParts(payload []byte, abort bool) {
	const size = 70_001
	c.transfer(proto.Transfer{More: true}, nil)
	for part := range slices.Chunk(payload, size) {
		c.write(append((&proto.Transfer{More: true}).AppendFrame(nil, 0, len(part)), part...))
	}
	c.write((&proto.Transfer{Aborted: abort}).AppendFrame(nil, 0, 0))
}

// transfer starts a delivery.
func (c *rawClient) transfer(t proto.Transfer, payload []byte) {
	t.DeliveryID, t.Tag = proto.Some(c.sent), []byte{byte(c.sent)}
	c.sent++
	c.write(append(t.AppendFrame(nil, 0, len(payload)), payload...))
}

func (c *rawClient) expectDisposition() (d proto.Disposition, outcome proto.Descriptor) {
	c.t.Helper()
	_ = d.Parse(c.expect(proto.DispositionType).Fields)
	outcome, _ = d.State.Type()
	return d, outcome
}

func (c *rawClient) expectMessage() (id uint32, m proto.Message) {
	c.t.Helper()
	var payload []byte
	t := proto.Transfer{More: true}
	for t.More {
		frame := c.expect(proto.TransferType)
		_ = t.Parse(frame.Fields)
		payload = append(payload, frame.Payload...)
	}
	if err := m.Parse(payload); err != nil {
		c.t.Fatal(err)
	}
	return t.DeliveryID.Value, m
}

func (c *rawClient) dispose(id uint32, settled bool, state proto.Value) {
	d := proto.Disposition{Role: proto.Receiver, First: id, Last: id, Settled: settled, State: state}
	c.write(d.AppendFrame(nil, 0))
}

// expectError reads the frame that ends a link, a session or the connection.
func (c *rawClient) expectError(kind proto.Descriptor, want proto.Condition) *proto.Error {
	c.t.Helper()
	fields, field := c.expect(kind).Fields, 0
	if kind == proto.DetachType {
		field = 2
	}
	cause := proto.ParseError(fields.At(field))
	if cause == nil || cause.Condition != want {
		c.t.Fatalf("got %v, want %s", cause, want)
	}
	return cause
}

func data(body string) []byte { return append(proto.AppendDataPrefix(nil, uint64(len(body))), body...) }
