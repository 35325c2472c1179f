package amqp10

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/Azure/go-amqp"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

func TestRefusedHandshakes(t *testing.T) {
	s := start(t, transport.Config{})
	c := s.connect()
	c.write([]byte(proto.Header))
	c.expectHeader(proto.SASLHeader)

	c = s.connect()
	login := proto.NewFrame([]byte(proto.SASLHeader), 0, proto.SASLInitType)
	c.write(login.Symbol("PLAIN").EndFrame(0))
	c.expectHeader(proto.SASLHeader)
	c.expect(proto.SASLMechanismsType)
	c.expect(proto.SASLChallengeType)
	response := proto.NewFrame(nil, 0, proto.SASLResponseType)
	c.write(response.Binary([]byte("\x00guest\x00wrong")).EndFrame(0))
	code, _ := c.expect(proto.SASLOutcomeType).Fields.At(0).Uint()
	equal(t, "outcome", code, uint64(saslRefused))

	c = s.connect()
	c.write(handshake(proto.MinFrameMax - 1))
	c.expectHandshake()
	_ = c.expectError(proto.CloseType, proto.InvalidField)

	conn, err := library.Dial(s.ctx, "amqp://guest:guest@"+s.address, &library.ConnOptions{HostName: "vhost:missing"})
	if err == nil {
		<-conn.Done()
		err = conn.Err()
	}
	wantCondition(t, err, proto.NotAllowed)
}

func TestRefusedUntilTheUpgradeIsFinished(t *testing.T) {
	s := start(t, transport.Config{})
	s.broker.InForce.Store(1)
	c := s.connect()
	c.write(handshake(proto.MinFrameMax))
	c.expectHandshake()
	if cause := c.expectError(proto.CloseType, proto.PreconditionFailed); !strings.Contains(cause.Description, "finish the upgrade") {
		t.Fatal(cause)
	}
}

func TestIdleTimeouts(t *testing.T) {
	s := start(t, transport.Config{Heartbeat: time.Second})
	c := s.connect()
	login := proto.NewFrame([]byte(proto.SASLHeader), 0, proto.SASLInitType)
	open := proto.Open{FrameMax: proto.MinFrameMax, IdleTimeoutMillis: 100}
	c.write(open.AppendFrame(append(login.Symbol("ANONYMOUS").EndFrame(0), proto.Header...)))
	_ = open.Parse(c.expectHandshake().Fields)
	equal(t, "idle-time-out", open.IdleTimeoutMillis, uint32(500))
	c.expect(0)
	_, err := io.Copy(io.Discard, c.socket) // until the broker gives up on the silent client
	must(t, err)
}

func frameOf(body string) []byte {
	return append([]byte{0, 0, 0, byte(8 + len(body)), 2, 0, 0, 0}, body...)
}

type badFrame struct {
	frames []byte
	ends   proto.Descriptor
	want   proto.Condition
}

// badFrames follow the attach of a sender on handle 0.
func badFrames() map[string]badFrame {
	nested := proto.Value{}
	for range proto.MaxDepth + 1 {
		b := proto.NewList(nil, 0)
		nested = b.Value(nested).Done()
	}
	deep := proto.NewFrame(nil, 0, proto.FlowType)
	transfer := func(t proto.Transfer, payload []byte) []byte {
		return append(t.AppendFrame(nil, 0, len(payload)), payload...)
	}
	first := proto.Some(0)
	return map[string]badFrame{
		"a frame of 4 GiB":       {[]byte("\xff\xff\xff\xff\x02\x00\x00\x00"), proto.CloseType, proto.FramingError},
		"a frame within itself":  {[]byte("\x00\x00\x00\x04\x02\x00\x00\x00"), proto.CloseType, proto.FramingError},
		"no performative":        {frameOf("\xa1\x01x"), proto.CloseType, proto.DecodeError},
		"a list of 4 billion":    {frameOf("\x00\x53\x13\xd0\x00\x00\x00\x04\xff\xff\xff\xff"), proto.CloseType, proto.DecodeError},
		"4 billion nulls":        {frameOf("\x00\x53\x13\xc0\x0b\x01\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40"), proto.CloseType, proto.DecodeError},
		"deep nesting":           {deep.Value(nested).EndFrame(0), proto.CloseType, proto.DecodeError},
		"a missing field":        {frameOf("\x00\x53\x14\x45"), proto.CloseType, proto.DecodeError},
		"a second open":          {(&proto.Open{}).AppendFrame(nil), proto.CloseType, proto.IllegalState},
		"a second begin":         {(&proto.Begin{}).AppendFrame(nil, 0), proto.CloseType, proto.IllegalState},
		"a channel out of range": {(&proto.Begin{}).AppendFrame(nil, 8), proto.CloseType, proto.FramingError},
		"no session":             {(&proto.Detach{}).AppendFrame(nil, 1), proto.CloseType, proto.IllegalState},
		"a handle out of range":  {(&proto.Attach{Handle: 1 << 20}).AppendFrame(nil, 0), proto.CloseType, proto.FramingError},
		"a handle in use":        {(&proto.Attach{}).AppendFrame(nil, 0), proto.EndType, proto.HandleInUse},
		"no link":                {transfer(proto.Transfer{Handle: 5}, nil), proto.EndType, proto.UnattachedHandle},
		"no delivery id":         {transfer(proto.Transfer{}, data("m")), proto.DetachType, proto.InvalidField},
		"a large message":        {transfer(proto.Transfer{DeliveryID: first}, data(strings.Repeat("m", 1001))), proto.DetachType, proto.MessageSizeExceeded},
		"an endless message": {
			bytes.Repeat(transfer(proto.Transfer{DeliveryID: first, More: true}, data(strings.Repeat("m", 100_000))), 3), proto.DetachType, proto.MessageSizeExceeded,
		},
		"sections out of order": {
			transfer(proto.Transfer{DeliveryID: first, Settled: true}, append(data("m"), "\x00\x53\x70\x45"...)), proto.DetachType, proto.DecodeError,
		},
	}
}

func TestBadFrames(t *testing.T) {
	s := start(t, transport.Config{MaxMessageBytes: 1000})
	s.declare("q", nil)
	for name, bad := range badFrames() {
		t.Run(name, func(t *testing.T) {
			c := s.raw(proto.MinFrameMax, 100)
			c.t = t
			c.attachSender(0, terminus(proto.TargetType, "/queues/q"), proto.SettleFirst)
			c.write(bad.frames)
			_ = c.expectError(bad.ends, bad.want)
			must(t, c.socket.Close())
		})
	}
	equal(t, "published", s.broker.Depth("q").Ready, int64(0))
}

func TestPropertiesMustFitAFrameOf091(t *testing.T) {
	s := start(t, transport.Config{FrameMax: 4096})
	s.declare("q", nil)
	m := &library.Message{ApplicationProperties: map[string]any{"note": strings.Repeat("n", 4096)}, Value: 1}
	wantCondition(t, s.sender("/queues/q").Send(s.ctx, m, nil), proto.ResourceLimitExceeded)
}

// FuzzConnection gives an open session any bytes. The connection must end without a panic.
func FuzzConnection(f *testing.F) {
	s := startAlone(f, transport.Config{MaxMessageBytes: 1000})
	s.declare("q", nil)
	for _, bad := range badFrames() {
		f.Add(bad.frames[:min(len(bad.frames), 2000)])
	}
	flow := credit(1, 0, 5)
	flow.IncomingWindow = 5
	f.Add(slices.Concat(
		(&proto.Transfer{DeliveryID: proto.Some(0)}).AppendFrame(nil, 0, len(data("m"))), data("m"),
		(&proto.Attach{Handle: 1, Role: proto.Receiver, Source: terminus(proto.SourceType, "q")}).AppendFrame(nil, 0), flow.AppendFrame(nil, 0),
		(&proto.Attach{Handle: 2, Target: coordinator}).AppendFrame(nil, 0),
		(&proto.Attach{Handle: 3, Target: terminus(proto.TargetType, managementAddress)}).AppendFrame(nil, 0),
		(&proto.Disposition{Role: proto.Receiver, Last: 9, State: proto.Released}).AppendFrame(nil, 0),
	))
	opening := (&proto.Begin{}).AppendFrame(handshake(proto.MinFrameMax), 0)
	opening = (&proto.Attach{Target: terminus(proto.TargetType, "/queues/q")}).AppendFrame(opening, 0)
	f.Fuzz(func(t *testing.T, input []byte) {
		socket, err := net.Dial("tcp", s.address)
		must(t, err)
		defer socket.Close()
		must(t, socket.SetDeadline(time.Now().Add(patience)))
		_, _ = socket.Write(slices.Concat(opening, input)) // the broker may have hung up already
		_ = socket.(*net.TCPConn).CloseWrite()
		if _, err := io.Copy(io.Discard, socket); err != nil && err.(net.Error).Timeout() { //nolint:errorlint // a socket's own
			t.Fatal("the connection never ended")
		}
	})
}
