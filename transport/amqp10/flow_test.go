package amqp10

import (
	"strings"
	"testing"

	library "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

func drain(handle, count, grant uint32) proto.Flow {
	flow := credit(handle, count, grant)
	flow.Drain = true
	return flow
}

func (c *rawClient) expectCredit(count, left uint32, drained bool) proto.Flow {
	c.t.Helper()
	flow := c.expectFlow()
	for !flow.Handle.Set {
		flow = c.expectFlow()
	}
	equal(c.t, "count, credit and drain", []any{flow.DeliveryCount.Value, flow.LinkCredit.Value, flow.Drain}, []any{count, left, drained})
	return flow
}

func TestCreditEchoAndDrain(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	s.fill("q", "a", "b", "c")
	c := s.raw(proto.MinFrameMax, 100)
	c.attachReceiver(0, terminus(proto.SourceType, "/queues/q"), proto.SendUnsettled)
	c.flow(credit(0, 0, 1))
	id, _ := c.expectMessage()
	c.dispose(id, true, proto.Accepted)
	c.flow(proto.Flow{Handle: proto.Some(0), Echo: true})
	equal(t, "available", c.expectCredit(1, 0, false).Available, proto.Some(2))

	c.flow(drain(0, 1, 10))
	c.expectMessage()
	c.expectMessage()
	c.expectCredit(11, 0, true)
	s.fill("q", "d")
	c.flow(credit(0, 11, 1))
	_, m := c.expectMessage()
	equal(t, "after the drain", string(m.Body), "d")
}

func TestDrainGoesPastTheMachinesWindow(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	const count = command.DeliveryWindow + 100
	s.fill("q", make([]string, count)...)
	c := s.raw(proto.MinFrameMax, openWindow)
	c.attachReceiver(0, terminus(proto.SourceType, "/queues/q"), proto.SendSettled)
	c.flow(drain(0, 0, 2*count))
	for range count {
		c.expectMessage()
	}
	c.expectCredit(2*count, 0, true)
}

func TestSessionWindowStopsInTheMiddleOfAMessage(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	var large strings.Builder
	for i := 0; large.Len() < 400_000; i++ {
		large.WriteRune(rune('a' + i%23))
	}
	s.fill("q", large.String(), "small", "unsent")
	c := s.raw(16<<10, 2)
	c.attachReceiver(0, terminus(proto.SourceType, "/queues/q"), proto.SendSettled)
	c.flow(credit(0, 0, 3))
	var payload []byte
	for t := (proto.Transfer{More: true}); t.More; {
		frame := c.expect(proto.TransferType)
		_ = t.Parse(frame.Fields)
		payload = append(payload, frame.Payload...)
		if c.received >= 2 {
			c.window = 0
			c.sync() // nothing comes while the window is closed
			c.window = 1
			c.flow(proto.Flow{})
		}
	}
	var m proto.Message
	if err := m.Parse(payload); err != nil || string(m.Body) != large.String() {
		t.Fatalf("the large message differs: %v", err)
	}
	_, m = c.expectMessage()
	equal(t, "the next message", string(m.Body), "small")

	// What the window kept back was never seen, so it returns unmarked, though the link sends settled.
	c.write((&proto.Detach{Closed: true}).AppendFrame(nil, 0))
	c.expect(proto.DetachType)
	got, _, err := s.channel.Get("q", true)
	must(t, err)
	equal(t, "left in the queue", []any{string(got.Body), got.Redelivered}, []any{"unsent", false})
}

func TestDetachInTheMiddleOfAMessageAsTheWindowOpens(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	s.fill("q", strings.Repeat("x", 10*proto.MinFrameMax))
	for range 10 { // the detach races with the writer
		c := s.raw(proto.MinFrameMax, 1)
		c.attachReceiver(0, terminus(proto.SourceType, "/queues/q"), proto.SendUnsettled)
		c.flow(credit(0, 0, 1))
		c.expect(proto.TransferType)
		opening := proto.Flow{NextIncomingID: proto.Some(1), IncomingWindow: 1}
		c.write((&proto.Detach{Closed: true}).AppendFrame(opening.AppendFrame(nil, 0), 0))
		if c.next().Type != proto.DetachType {
			c.expect(proto.DetachType)
		}
		s.awaitDepth("q", 1, 0)
	}
}

func TestCreditFollowsThePublishRate(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	s.broker.Administer(command.SetLimit{Name: "/", Quota: command.MaxPublishRate, Value: 8})
	c := s.raw(proto.MinFrameMax, 100)
	attach := proto.Attach{Name: "to", Role: proto.Sender, Target: terminus(proto.TargetType, "/queues/q")}
	c.write(attach.AppendFrame(nil, 0))
	c.expect(proto.AttachType)
	c.expectCredit(0, 2, false)
	c.transfer(proto.Transfer{Settled: true}, data("a"))
	c.expectCredit(1, 2, false)

	s.broker.Administer(command.SetLimit{Name: "/", Quota: command.MaxPublishRate, Value: 1_000_000})
	c.transfer(proto.Transfer{Settled: true}, data("b"))
	c.expectCredit(2, linkCredit, false)

	// Credit that was given is not taken back, as the client may have used it already.
	s.broker.Administer(command.SetLimit{Name: "/", Quota: command.MaxPublishRate, Value: 8})
	for range linkCredit - 2 {
		c.transfer(proto.Transfer{Aborted: true}, nil)
	}
	c.flow(proto.Flow{Handle: proto.Some(0), Echo: true})
	c.expectCredit(linkCredit, 2, false)
	c.transfer(proto.Transfer{Aborted: true}, nil)
	c.expectCredit(linkCredit+1, 2, false)
}

func TestAlarmHoldsPublishersAndNotConsumers(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("in", nil)
	s.declare("out", nil)
	s.fill("out", "a")
	c := s.raw(transport.MaxFrameMax, 100)
	c.attachSender(0, terminus(proto.TargetType, "/queues/in"), proto.SettleFirst)
	c.attachSender(1, terminus(proto.TargetType, "/queues/in"), proto.SettleFirst)
	c.attachReceiver(2, terminus(proto.SourceType, "/queues/out"), proto.SendUnsettled)
	s.broker.SetAlarm(true)
	s.await("the alarm", func() bool { return s.Alarms().Holding("/") != nil })

	c.transfer(proto.Transfer{Handle: 1, Settled: true}, data("dropped"))
	c.write((&proto.Detach{Handle: 1, Closed: true}).AppendFrame(nil, 0))
	_ = c.expectError(proto.DetachType, proto.ResourceLimitExceeded)
	const count = windowBytes/transport.MaxFrameMax - 1
	for range count {
		c.transfer(proto.Transfer{}, data(strings.Repeat("x", 100_000)))
	}
	c.flow(proto.Flow{Echo: true})
	equal(t, "the window, which has not been renewed", c.expectFlow().IncomingWindow, uint32(0))
	c.flow(credit(2, 0, 1))
	id, _ := c.expectMessage()
	c.dispose(id, true, proto.Accepted)
	s.awaitDepth("out", 0, 0)
	equal(t, "published during the alarm", s.broker.Depth("in").Ready, int64(0))
	equal(t, "blocked connections", s.Stats().BlockedConnections, 1)

	s.broker.SetAlarm(false)
	s.awaitDepth("in", count, 0)
	renewal := c.next()
	for !renewsWindow(renewal) {
		renewal = c.next()
	}
	var flow proto.Flow
	_ = flow.Parse(renewal.Fields)
	equal(t, "the window for such frames", flow.IncomingWindow, uint32(windowBytes/len(data(strings.Repeat("x", 100_000)))))
}

func TestStreamFilters(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("log", amqp091.Table{"x-queue-type": "stream"})
	s.fill("log", make([]string, command.DeliveryWindow+10)...)
	sender := s.sender("/queues/log")
	for _, colour := range []string{"red", "blue", "rose"} {
		must(t, sender.Send(s.ctx, &library.Message{
			Annotations: library.Annotations{"x-stream-filter-value": colour}, Properties: &library.MessageProperties{Subject: &colour},
			ApplicationProperties: map[string]any{"length": len(colour)}, Value: colour,
		}, nil))
	}
	must(t, s.channel.Publish("", "log", false, false, amqp091.Publishing{Headers: amqp091.Table{"length": int16(3)}, Body: []byte("old")}))
	first := library.NewLinkFilter("rabbitmq:stream-offset-spec", 0, "first")
	for want, filter := range map[string]library.LinkFilter{
		"red rose":  library.NewLinkFilter("amqp:properties-filter", 0x173, map[library.Symbol]any{"subject": "&p:r"}),
		"red old":   library.NewLinkFilter("amqp:application-properties-filter", 0, map[string]any{"length": 3}),
		"blue rose": library.NewLinkFilter("sql-filter", 0x120, "length > 3 AND p.subject LIKE '%e'"),
		"red blue":  library.NewLinkFilter("rabbitmq:stream-filter", 0, []any{"red", "blue"}),
	} {
		receiver := s.receiver("/queues/log", &library.ReceiverOptions{Filters: []library.LinkFilter{first, filter}})
		var got []string
		for range 2 {
			m := s.receive(receiver)
			value, _ := m.Value.(string)
			got = append(got, value+string(m.GetData()))
			must(t, receiver.AcceptMessage(s.ctx, m))
		}
		equal(t, "filtered", strings.Join(got, " "), want)
	}

	// A drain passes over all that does not match before it ends.
	filters := proto.NewMap(nil, 0)
	filters.Symbol("rabbitmq:stream-offset-spec").String("first").Symbol("f").Value(proto.Describe(proto.SQLFilterType, proto.String("p.subject = 'blue'")))
	c := s.raw(proto.MinFrameMax, 100)
	c.attachReceiver(0, (&proto.Terminus{Type: proto.SourceType, Address: "/queues/log", Filter: filters.Done()}).Value(), proto.SendUnsettled)
	c.flow(drain(0, 0, 5))
	_, m := c.expectMessage()
	offset, _ := proto.Content(m.Annotations).Get("x-stream-offset").Int()
	equal(t, "offset", offset, int64(command.DeliveryWindow+11))
	c.expectCredit(5, 0, true)
}
