package amqp10

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

func TestBareMessageSurvivesByteForByte(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("first", amqp091.Table{"x-dead-letter-exchange": "later", "x-dead-letter-routing-key": "second"})
	s.declare("second", nil)
	must(t, s.channel.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp091.Table{"x-delayed-type": "direct"}))
	must(t, s.channel.QueueBind("second", "second", "later", false, nil))
	c := s.raw(transport.MaxFrameMax, 1000)
	c.attachSender(0, terminus(proto.TargetType, "/queues/first"), proto.SettleFirst)
	c.attachReceiver(1, terminus(proto.SourceType, "/queues/first"), proto.SendUnsettled)
	c.attachReceiver(2, terminus(proto.SourceType, "/queues/second"), proto.SendSettled)

	// Wide and symbolic encodings, which no encoder of ours would choose.
	properties := "\x00\xa3\x14amqp:properties:list\xd0\x00\x00\x00\x0d\x00\x00\x00\x01\x80\x00\x00\x00\x00\x00\x00\x00\x07"
	application := "\x00\x53\x74\xc1\x0c\x02\xb1\x00\x00\x00\x01k\x74\x01\x02\x03\x04"
	footer := "\x00\x53\x78\xc1\x05\x02\xa3\x01f\x40"
	large := strings.Repeat("large", 100_000)
	for i, body := range []string{
		"\x00\x53\x75\xb0\x00\x00\x00\x02hi", string(data("one")) + string(data("two")), "\x00\x53\x77\xa1\x02hi",
		"\x00\x53\x76\x45\x00\x53\x76\x45", "", string(data(large)), string(data(large)) + string(data("two")),
		strings.Repeat(string(data("part")), 70_000), string(proto.Describe(proto.ValueType, proto.Describe(9, proto.String(large))).Append(nil)),
	} {
		bare := properties + application + body
		c.transferInParts([]byte(bare+footer), false)
		_, outcome := c.expectDisposition()
		equal(t, "outcome", outcome, proto.AcceptedType)
		for _, handle := range []uint32{1, 2} {
			c.flow(credit(handle, uint32(i), 1))
			id, m := c.expectMessage()
			equal(t, "bare message", string(slices.Concat(m.Properties, m.Application, m.BodyPrefix, m.Body)), bare)
			equal(t, "footer", string(m.Footer), footer)
			if handle == 1 {
				c.dispose(id, true, proto.Rejected(nil))
			}
		}
	}
}

func TestConversionFrom10(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	sender := s.sender("/queues/q")
	created := time.Unix(1700000000, 0)
	must(t, sender.Send(s.ctx, &library.Message{
		Header:      &library.MessageHeader{Durable: true, Priority: 7, TTL: time.Minute},
		Annotations: library.Annotations{"x-opt-note": "n", "x-basic-type": "order"},
		Properties: &library.MessageProperties{
			MessageID: library.UUID{1, 2}, CorrelationID: uint64(42), UserID: []byte("guest"), ReplyTo: new("/queues/a%20b"),
			ContentType: new("text/plain"), CreationTime: &created, GroupID: new("shop"),
		},
		ApplicationProperties: map[string]any{"count": int32(3), "name": "é", "CC": "not a key"},
		Data:                  [][]byte{[]byte("body")},
	}, nil))
	got, _, err := s.channel.Get("q", true)
	must(t, err)
	equal(t, "properties",
		[]any{got.DeliveryMode, got.Priority, got.Expiration, got.MessageId, got.CorrelationId, got.UserId, got.ReplyTo, got.ContentType, got.Timestamp, got.AppId, got.Type},
		[]any{uint8(2), uint8(7), "60000", "urn:uuid:01020000-0000-0000-0000-000000000000", "42", "guest", "a b", "text/plain", created, "shop", "order"})
	equal(t, "headers", got.Headers, amqp091.Table{"x-opt-note": "n", "count": int32(3), "name": "é"})
	equal(t, "body", string(got.Body), "body")

	// A body of another kind stays encoded, and is itself again on the way back.
	must(t, sender.Send(s.ctx, &library.Message{Value: "text"}, nil))
	got, _, err = s.channel.Get("q", true)
	must(t, err)
	equal(t, "encoded body", []string{got.Type, string(got.Body)}, []string{"amqp-1.0", "\x00\x53\x77\xa1\x04text"})
	must(t, s.channel.Publish("", "q", false, false, amqp091.Publishing{Type: got.Type, Body: got.Body}))
	must(t, s.channel.Publish("", "q", false, false, amqp091.Publishing{Type: got.Type, Body: []byte("no section")}))
	receiver := s.receiver("/queues/q", &library.ReceiverOptions{Credit: 2})
	equal(t, "value", s.receive(receiver).Value, "text")
	equal(t, "a body that only claims to be encoded", string(s.receive(receiver).GetData()), "no section")
}

func TestConversionFrom091(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	must(t, s.channel.QueueBind("q", "k", "amq.direct", false, nil))
	must(t, s.channel.Publish("amq.direct", "k", false, false, amqp091.Publishing{
		DeliveryMode: 2, Priority: 3, Expiration: "60000", MessageId: "urn:uuid:01020000-0000-0000-0000-000000000000",
		CorrelationId: "c\xff", ReplyTo: "a/b", ContentType: "text/plain", Timestamp: time.Unix(5, 0), AppId: "shop", Type: "order",
		Headers: amqp091.Table{"n": int64(1), "table": amqp091.Table{}, "x-list": []any{"a", true}}, Body: []byte("body"),
	}))
	m := s.receive(s.receiver("/queues/q", nil))
	equal(t, "header", *m.Header, library.MessageHeader{Durable: true, Priority: 3, TTL: time.Minute, FirstAcquirer: true})
	p := m.Properties
	equal(t, "properties", []any{p.MessageID, p.CorrelationID, *p.ReplyTo, *p.ContentType, p.CreationTime.Unix(), *p.GroupID},
		[]any{library.UUID{1, 2}, []byte("c\xff"), "/queues/a%2Fb", "text/plain", int64(5), "shop"})
	equal(t, "annotations", m.Annotations,
		library.Annotations{"x-exchange": "amq.direct", "x-routing-key": "k", "x-basic-type": "order", "x-list": []any{"a", true}})
	equal(t, "application properties", m.ApplicationProperties, map[string]any{"n": int64(1)})
	equal(t, "body", string(m.GetData()), "body")
}

func TestOutcomesOfPublishes(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("one", amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	relay := s.sender("")
	for _, step := range []struct{ to, user, want string }{
		{"/queues/one", "", "accepted"},
		{"/queues/one", "", "amqp:resource-limit-exceeded"},
		{"/exchanges/amq.direct/nobody", "", "released"},
		{"/exchanges/missing", "", "amqp:not-found"},
		{"/exchanges/amq.direct/a/b", "", "amqp:invalid-field"},
		{"/queues/%zz", "", "amqp:invalid-field"},
		{"", "", "amqp:precondition-failed"},
		{"/exchanges/amq.direct", "another", "amqp:precondition-failed"},
		{"/exchanges/amq.direct", strings.Repeat("u", 256), "amqp:decode-error"},
	} {
		got := "accepted"
		switch state := s.outcome(relay, &library.Message{Value: 1, Properties: &library.MessageProperties{To: &step.to, UserID: []byte(step.user)}}).(type) {
		case *library.StateReleased:
			got = "released"
		case *library.StateRejected:
			got = string(state.Error.Condition)
		}
		equal(t, step.to, got, step.want)
	}

	fixed := s.sender("/queues/one")
	_, err := s.channel.QueueDelete("one", false, false, false)
	must(t, err)
	wantCondition(t, fixed.Send(s.ctx, library.NewMessage(nil), nil), proto.ResourceDeleted)
}

func TestOutcomesOfConsumers(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	s.declare("dead", nil)
	m := &library.Message{Header: &library.MessageHeader{TTL: time.Hour}, Annotations: library.Annotations{"x-opt-a": 1, "x-opt-b": "sender"}, Value: 1}
	must(t, s.sender("/queues/q").Send(s.ctx, m, nil))
	receiver := s.receiver("/queues/q", nil)
	counts := func() []any {
		m = s.receive(receiver)
		return []any{m.Header.FirstAcquirer, m.Header.DeliveryCount, m.Annotations["x-delivery-count"]}
	}
	equal(t, "at first", counts(), []any{true, uint32(0), nil})
	must(t, receiver.ReleaseMessage(s.ctx, m))
	equal(t, "released", counts(), []any{false, uint32(0), int64(1)})
	must(t, receiver.ModifyMessage(s.ctx, m, &library.ModifyMessageOptions{DeliveryFailed: true, Annotations: library.Annotations{"x-opt-b": uint64(9)}}))
	equal(t, "failed", counts(), []any{false, uint32(1), int64(2)})
	must(t, receiver.ModifyMessage(s.ctx, m, &library.ModifyMessageOptions{UndeliverableHere: true, Annotations: library.Annotations{"x-opt-c": "why"}}))

	receiver = s.receiver("/queues/dead", nil)
	equal(t, "dead", counts(), []any{false, uint32(0), nil})
	a := m.Annotations
	equal(t, "annotations", []any{a["x-opt-a"], a["x-opt-b"], a["x-opt-c"], a["x-first-death-queue"], a["x-routing-key"], m.Header.TTL},
		[]any{int64(1), uint64(9), "why", "q", "dead", time.Duration(0)})
	must(t, receiver.Close(s.ctx))
	got, _, err := s.channel.Get("dead", true)
	must(t, err)
	equal(t, "in 0-9-1", []any{got.Headers["x-opt-b"], got.Headers["x-opt-c"], got.Redelivered}, []any{int64(9), "why", true})
}

func TestManyAndLargeMessagesKeepTheirOrder(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	sender, err := s.session("guest").NewSender(s.ctx, "/queues/q", &library.SenderOptions{SettlementMode: library.SenderSettleModeSettled.Ptr()})
	must(t, err)
	body := func(i int) []byte {
		if i%2000 == 0 {
			return bytes.Repeat([]byte{byte(i), 1, 2}, 400_000)
		}
		return []byte{byte(i), byte(i >> 8)}
	}
	const count = linkCredit + 1000
	for i := range count {
		must(t, sender.Send(s.ctx, library.NewMessage(body(i)), nil))
	}
	receiver := s.receiver("/queues/q", &library.ReceiverOptions{Credit: 500})
	for i := range count {
		m := s.receive(receiver)
		if !bytes.Equal(m.GetData(), body(i)) {
			t.Fatalf("message %d differs", i)
		}
		must(t, receiver.AcceptMessage(s.ctx, m))
	}
	s.awaitDepth("q", 0, 0)
}

func TestAbortedAndFaultyTransfersLeaveNothingBehind(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	c := s.raw(proto.MinFrameMax, 100)
	c.attachSender(0, terminus(proto.TargetType, "/queues/q"), proto.SettleFirst)
	large := strings.Repeat("large", 100_000)
	c.transferInParts(data("given up"), true)
	c.transferInParts(data(large), true)
	for _, faulty := range [][]byte{data(large)[:400_000], append(data(large), "junk"...), append(data(large), "\x00\x53\x77\x40"...)} {
		c.transferInParts(faulty, false)
		c.expectRejection(proto.DecodeError)
	}
	for body, payload := range map[string][]byte{
		large: data(large), string(data(large)) + string(data("two")): append(data(large), data("two")...),
	} {
		c.transferInParts(payload, false)
		d, outcome := c.expectDisposition()
		equal(t, "disposition", []any{d.First, d.Last, outcome}, []any{c.sent - 1, c.sent - 1, proto.AcceptedType})
		got, _, err := s.channel.Get("q", true)
		must(t, err)
		equal(t, "body, encoded, left", []any{string(got.Body) == body, got.Type == proto.EncodedType, got.MessageCount}, []any{true, body != large, uint32(0)})
	}
}

func TestSettleModeSecond(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	c := s.raw(proto.MinFrameMax, 100)
	c.attachSender(0, terminus(proto.TargetType, "/queues/q"), proto.SettleSecond)
	c.attachReceiver(1, terminus(proto.SourceType, "/queues/q"), proto.SendUnsettled)
	c.transfer(proto.Transfer{}, data("m"))
	d, outcome := c.expectDisposition()
	equal(t, "the publisher settles first", []any{d.Settled, outcome}, []any{false, proto.AcceptedType})

	c.flow(credit(1, 0, 1))
	id, _ := c.expectMessage()
	s.broker.Pause()
	c.dispose(id, false, proto.Accepted)
	c.sync() // nothing is settled before the log has the outcome
	s.broker.Resume()
	d, outcome = c.expectDisposition()
	equal(t, "the broker settles", []any{d.Role, d.First, d.Settled, outcome}, []any{proto.Sender, id, true, proto.AcceptedType})
	equal(t, "unacked", s.broker.Depth("q").Unacked, int64(0))
}
