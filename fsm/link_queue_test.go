package fsm

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// forwardTo makes the channel publish for a link of a queue.
func (c *client) forwardTo(queue string, next uint64) {
	c.must(command.CloseChannel{}, command.OpenChannel{Number: 1})
	c.buffer.Add(1, command.ClaimLink{Key: "link"})
	claim := c.flush()[0].Reply.Claim
	c.must(command.ForwardLink{VHost: "/", Key: "link", Claim: claim, Queue: queue, KeepsDeaths: true}, command.NumberNext{Series: "s", Number: next})
}

func TestALinkPushesNothingOutOfItsQueue(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", arguments("x-max-length", 2)))
	for range 2 { // the second time, the marks are known
		c.forwardTo("q", 1)
		c.sendWith("missing", "any", "1")
		c.sendWith("missing", "any", "2")
		c.must()
	}
	c.sendWith("missing", "any", "3")
	if err := c.do(); err == nil || err.Code != amqp.ResourceError {
		t.Errorf("the link is not told to wait: %v", err)
	}
	c.must(command.CloseChannel{}, command.OpenChannel{Number: 1})
	if got := c.bodies("q"); !slices.Equal(got, []string{"1", "2"}) {
		t.Errorf("the queue has %v", got)
	}
}

func TestTheDeathsOfAMigratedMessageCountOn(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("work", arguments("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")), declare("dead", nil))
	death := arguments("queue", "work", "reason", "rejected", "count", 4, "exchange", "x").Append("routing-keys", amqp.Array(amqp.String("k")))
	properties := amqp.Properties{Flags: amqp.HasHeaders, Headers: amqp.Table{}.Append("x-death", amqp.Array(amqp.Nested(death)))}
	c.forwardTo("work", 1)
	c.buffer.Publish(1, 0, &command.Envelope{Exchange: []byte("x"), RoutingKey: []byte("k"), Properties: properties.Append(nil)})
	c.must(command.Get{Queue: "work"})
	c.buffer.Settle(1, command.Settle{Op: command.OpReject, First: 1, Last: 1})
	c.flush()
	c.buffer.Add(1, command.Get{Queue: "dead"})
	if deaths := c.flush()[0].Message.Overlay.Changes().Deaths; len(deaths) != 1 || deaths[0].Count != 5 {
		t.Errorf("%+v", deaths)
	}
}

func TestAHandOverNeedsTheLinksBufferAndEndsWithItsRation(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	draw := command.Consume{Queue: "q", Tag: "draw", Arguments: arguments(command.HandOverArgument, "buffer")}
	c.must(declare("q", nil), declare("buffer", nil))
	if err := c.do(draw); err == nil || err.Code != amqp.PreconditionFailed {
		t.Fatalf("a consumer may fill any queue: %v", err)
	}
	c.must(command.CloseChannel{}, command.OpenChannel{Number: 1})
	for _, body := range numbers(1, 6) {
		c.sendWith("", "q", body)
	}
	request := command.LinkRequest{Link: "l", Claim: 1, NewSeries: "s"}
	c.must(command.Qos{Prefetch: 3}, command.Consume{Queue: "buffer", Tag: "link", Arguments: amqp.Table{}.Append(command.LinkArgument, request.Value())}, draw)
	c.must(command.CloseChannel{}, command.OpenChannel{Number: 1})
	if moved, left := c.bodies("buffer"), c.bodies("q"); !slices.Equal(moved, numbers(1, 4)) || !slices.Equal(left, numbers(4, 6)) {
		t.Errorf("the buffer has %v, and the queue %v", moved, left)
	}
}
