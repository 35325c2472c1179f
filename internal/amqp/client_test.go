package amqp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// peer plays the broker to a real client, because a round trip would hide a
// mistake that is made in both directions.
type peer struct {
	t       *testing.T
	conn    net.Conn
	channel *amqp091.Channel
}

func (p *peer) read() (Frame, []byte) {
	p.t.Helper()
	var buf []byte
	for {
		frame, size, err := ParseFrame(buf, MinFrameMax)
		if !errors.Is(err, ErrNeedMore) {
			succeeds(p.t, err)
			return frame, buf
		}
		more := make([]byte, size-len(buf))
		_, err = io.ReadFull(p.conn, more)
		succeeds(p.t, err)
		buf = append(buf, more...)
	}
}

// expect checks that the client's next frame decodes to want, and that we would write it the same.
func (p *peer) expect(want Method) {
	p.t.Helper()
	frame, raw := p.read()
	got, err := DecodeMethod(frame.Payload)
	succeeds(p.t, err)
	equal(p.t, want.ID().String(), got, want)
	equal(p.t, want.ID().String()+" bytes", want.AppendFrame(nil, frame.Channel), raw)
}

func (p *peer) write(frames []byte) {
	p.t.Helper()
	_, err := p.conn.Write(frames)
	succeeds(p.t, err)
}

// during runs the client's call while the test's goroutine serves it.
func (p *peer) during(call func() error, serve func()) {
	p.t.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	serve()
	succeeds(p.t, <-done)
}

func (p *peer) answer(call func() error, request, reply Method) {
	p.t.Helper()
	p.during(call, func() {
		p.expect(request)
		if reply != nil {
			p.write(reply.AppendFrame(nil, 1))
		}
	})
}

func connect(t *testing.T) *peer {
	t.Helper()
	ours, theirs := net.Pipe()
	t.Cleanup(func() { succeeds(t, ours.Close()) })
	succeeds(t, ours.SetDeadline(time.Now().Add(time.Minute)))
	p := &peer{t: t, conn: ours}
	config := amqp091.Config{SASL: []amqp091.Authentication{&amqp091.PlainAuth{Username: "u", Password: "p"}}, Vhost: "v", Locale: "en_US"}
	var client *amqp091.Connection
	p.during(func() (err error) { client, err = amqp091.Open(theirs, config); return err }, p.handshake)
	equal(t, "server properties", client.Properties, amqp091.Table{"product": "Warren"})
	p.answer(func() (err error) { p.channel, err = client.Channel(); return err }, &ChannelOpen{}, &ChannelOpenOK{})
	return p
}

func (p *peer) handshake() {
	header := make([]byte, len(ProtocolHeader))
	_, err := io.ReadFull(p.conn, header)
	succeeds(p.t, err)
	equal(p.t, "protocol header", string(header), ProtocolHeader)
	start := ConnectionStart{VersionMinor: 9, ServerProperties: Table{}.Append("product", String("Warren")), Mechanisms: "PLAIN", Locales: "en_US"}
	p.write(start.AppendFrame(nil, 0))
	frame, _ := p.read()
	var login ConnectionStartOK
	succeeds(p.t, login.Decode(frame.Payload))
	equal(p.t, "login", []string{login.Mechanism, login.Response, login.Locale}, []string{"PLAIN", "\x00u\x00p", "en_US"})
	p.write((&ConnectionTune{ChannelMax: 9, FrameMax: MinFrameMax}).AppendFrame(nil, 0))
	p.expect(&ConnectionTuneOK{ChannelMax: 9, FrameMax: MinFrameMax})
	p.expect(&ConnectionOpen{VirtualHost: "v"})
	p.write(new(ConnectionOpenOK).AppendFrame(nil, 0))
}

func TestClientMethods(t *testing.T) {
	p := connect(t)
	ch, theirs, ours := p.channel, amqp091.Table{"n": int16(-2)}, Table{}.Append("n", Int16(-2))
	p.answer(func() error { return ch.ExchangeDeclare("x", "topic", true, false, true, false, theirs) },
		&ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true, Internal: true, Arguments: ours}, &ExchangeDeclareOK{})
	p.answer(func() error { return ch.ExchangeBind("to", "k", "from", false, theirs) },
		&ExchangeBind{Destination: "to", Source: "from", RoutingKey: "k", Arguments: ours}, &ExchangeBindOK{})
	p.answer(func() error { return ch.ExchangeUnbind("to", "k", "from", false, nil) },
		&ExchangeUnbind{Destination: "to", Source: "from", RoutingKey: "k"}, &ExchangeUnbindOK{})
	p.answer(func() error { return ch.ExchangeDelete("x", true, false) }, &ExchangeDelete{Exchange: "x", IfUnused: true}, &ExchangeDeleteOK{})
	var queue amqp091.Queue
	p.answer(func() (err error) { queue, err = ch.QueueDeclare("", false, true, false, false, theirs); return err },
		&QueueDeclare{AutoDelete: true, Arguments: ours}, &QueueDeclareOK{Queue: "q", MessageCount: 3, ConsumerCount: 4})
	equal(t, "queue", queue, amqp091.Queue{Name: "q", Messages: 3, Consumers: 4})
	p.answer(func() error { return ch.QueueBind("q", "k", "x", true, nil) }, &QueueBind{Queue: "q", Exchange: "x", RoutingKey: "k", NoWait: true}, nil)
	p.answer(func() error { return ch.QueueUnbind("q", "k", "x", nil) }, &QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: "k"}, &QueueUnbindOK{})
	p.answer(func() error { _, err := ch.QueuePurge("q", false); return err }, &QueuePurge{Queue: "q"}, &QueuePurgeOK{})
	p.answer(func() error { _, err := ch.QueueDelete("q", false, true, false); return err }, &QueueDelete{Queue: "q", IfEmpty: true}, &QueueDeleteOK{})
	p.answer(func() error { return ch.Qos(5, 0, true) }, &BasicQos{PrefetchCount: 5, Global: true}, &BasicQosOK{})
	p.answer(func() error { _, _, err := ch.Get("q", true); return err }, &BasicGet{Queue: "q", NoAck: true}, &BasicGetEmpty{})
	p.answer(func() error { return ch.Cancel("c", false) }, &BasicCancel{ConsumerTag: "c"}, &BasicCancelOK{ConsumerTag: "c"})
	p.answer(func() error { return ch.Ack(7, true) }, &BasicAck{DeliveryTag: 7, Multiple: true}, nil)
	p.answer(func() error { return ch.Nack(8, false, true) }, &BasicNack{DeliveryTag: 8, Requeue: true}, nil)
	p.answer(func() error { return ch.Reject(9, true) }, &BasicReject{DeliveryTag: 9, Requeue: true}, nil)
	p.answer(func() error { return ch.Flow(true) }, &ChannelFlow{Active: true}, &ChannelFlowOK{Active: true})
	p.answer(ch.Tx, &TxSelect{}, &TxSelectOK{})
	p.answer(ch.TxCommit, &TxCommit{}, &TxCommitOK{})
	p.answer(ch.TxRollback, &TxRollback{}, &TxRollbackOK{})
	p.answer(func() error { return ch.Confirm(false) }, &ConfirmSelect{}, &ConfirmSelectOK{})
	p.answer(ch.Close, &ChannelClose{ReplyCode: ReplySuccess}, &ChannelCloseOK{})
}

func TestClientPublish(t *testing.T) {
	p := connect(t)
	body := bytes.Repeat([]byte("0123456"), 1000)
	want := everyProperty()
	want.Flags, want.ClusterID = want.Flags&^HasClusterID, nil // the client cannot send it
	p.during(func() error {
		return p.channel.PublishWithContext(t.Context(), "x", "k", true, false, amqp091.Publishing{
			ContentType: "text/plain", ContentEncoding: "gzip", Headers: amqp091.Table{"k": "v"}, DeliveryMode: 2, Priority: 7,
			CorrelationId: "correlation", ReplyTo: "replies", Expiration: "60000", MessageId: "id",
			Timestamp: time.Unix(1700000000, 0), Type: "type", UserId: "guest", AppId: "app", Body: body,
		})
	}, func() {
		p.expect(&BasicPublish{Exchange: []byte("x"), RoutingKey: []byte("k"), Mandatory: true})
		frame, header := p.read()
		equal(t, "header frame", AppendContentHeader(nil, 1, uint64(len(body)), want.Append(nil)), header)
		bodyBytes, raw, err := ParseContentHeader(frame.Payload)
		succeeds(t, err)
		var got Properties
		succeeds(t, got.Parse(raw))
		equal(t, "properties", got, want)
		equal(t, "body size", bodyBytes, uint64(len(body)))
		_, first := p.read()
		_, second := p.read()
		equal(t, "body frames", AppendBody(nil, 1, body, MinFrameMax), append(first, second...))
	})
}

func TestClientReadsADelivery(t *testing.T) {
	p := connect(t)
	var deliveries <-chan amqp091.Delivery
	p.answer(func() (err error) {
		deliveries, err = p.channel.Consume("q", "c", true, false, false, false, nil)
		return err
	},
		&BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true}, &BasicConsumeOK{ConsumerTag: "c"})
	// The client knows every tag but py-amqp's.
	properties := Properties{Flags: HasHeaders, Headers: Table(everyKind).Without("L")}
	deliver := BasicDeliver{ConsumerTag: []byte("c"), DeliveryTag: 5, Redelivered: true, Exchange: []byte("x"), RoutingKey: []byte("k")}
	p.write(AppendBody(AppendContentHeader(deliver.AppendFrame(nil, 1), 1, 2, properties.Append(nil)), 1, []byte("hi"), MinFrameMax))
	select {
	case got := <-deliveries:
		equal(t, "delivery", got, amqp091.Delivery{
			Acknowledger: got.Acknowledger, ConsumerTag: "c", DeliveryTag: 5, Redelivered: true, Exchange: "x", RoutingKey: "k", Body: []byte("hi"),
			Headers: amqp091.Table{
				"t": true, "b": int8(-128), "B": byte(255), "s": int16(-1 << 15), "u": uint16(1<<16 - 1), "I": int32(-1 << 31),
				"i": uint32(1<<32 - 1), "l": int64(-1 << 63), "f": float32(1.5), "d": -2.25, "D": amqp091.Decimal{Scale: 2, Value: 12345},
				"S": "hi", "x": []byte{0}, "A": []any{int8(1), nil}, "F": amqp091.Table{"k": false}, "T": time.Unix(9, 0), "V": nil,
			},
		})
	case <-time.After(time.Minute):
		t.Fatal("the client took no delivery")
	}
}
