package fsm

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func TestDeadLettersWithMoreKeysThanLinesArriveInOrder(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", arguments("x-message-ttl", 0, "x-dead-letter-exchange", "dlx")), command.BindQueue{Source: "amq.fanout", Destination: "q"})
	var sent []string
	for i := range 2000 {
		sent = append(sent, strconv.Itoa(i))
		c.send("amq.fanout", fmt.Sprint("key ", i/10%(2*maxWaitingLines)), []byte(sent[i]))
	}
	c.flush()
	c.wait(3 * deadLetterRetry)
	c.restore(c.Snapshot())
	if got := c.depth("q").DeadLetters; got != 2000 {
		t.Fatalf("%d wait", got)
	}
	c.must(declare("dead", nil), exchangeOf("dlx", "fanout"), command.BindQueue{Source: "dlx", Destination: "dead"})
	c.wait(2 * deadLetterRetry)
	if got := c.bodies("dead"); !slices.Equal(got, sent) {
		t.Fatalf("%d arrived: %v", len(got), got)
	}
}

func TestTheDefaultDeliveryLimitNeedsSomewhereToSend(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", arguments("x-queue-type", "quorum", "x-dead-letter-exchange", "amq.fanout")), declare("dead", nil))
	c.send("", "q", nil)
	for tag := range command.DeliveryTag(25) {
		c.must(command.Get{Queue: "q"}, command.Recover{Written: tag + 1})
	}
	if got := c.depth("q"); got.Ready != 1 {
		t.Fatalf("without a binding the queue has %+v", got)
	}
	c.must(command.BindQueue{Source: "amq.fanout", Destination: "dead"}, command.Get{Queue: "q"}, command.Recover{Written: 26})
	if got := c.depth("dead"); got.Ready != 1 {
		t.Fatalf("with one, the dead-letter queue has %+v", got)
	}
}

func toDead(more ...any) amqp.Table {
	return arguments(append([]any{"x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead"}, more...)...)
}

func TestRejectedMessagesLeaveBeforeTheNextCommandDeletesTheirQueue(t *testing.T) {
	const messages = 3000
	for _, next := range []command.Command{command.Cancel{Tag: "c"}, command.DeleteQueue{Name: "q"}} {
		c := newClient(t, command.DefaultLimits())
		c.must(declare("dead", nil), command.DeclareQueue{Queue: command.Queue{Name: "q", AutoDelete: true, Arguments: toDead()}})
		for range messages {
			c.send("", "q", nil)
		}
		c.must(command.Consume{Queue: "q", Tag: "c"})
		c.wait(1)
		c.buffer.Settle(1, command.Settle{Op: command.OpNack, Last: messages, Flags: command.Multiple})
		c.buffer.AddNoWait(1, next)
		c.flush()
		c.wait(1)
		if got := c.depth("dead").Ready; got != messages || c.vhosts.get("/").queue("q") != nil {
			t.Errorf("after %T, %d of %d are dead-lettered, and the drops are %v", next, got, messages, c.state.Drops)
		}
	}
}

func TestMessagesThatExpireBeforeTheirQueueAreDeadLetteredHoweverLateTheTick(t *testing.T) {
	const messages = 3000
	c := newClient(t, command.DefaultLimits())
	c.must(declare("dead", nil), declare("q", toDead("x-message-ttl", 1000, "x-expires", 1100)))
	for range messages {
		c.send("", "q", nil)
	}
	c.flush()
	c.now += 2000
	c.wait(1)
	if got := c.depth("dead").Ready; got != messages || c.vhosts.get("/").queue("q") != nil {
		t.Errorf("%d of %d are dead-lettered, and the drops are %v", got, messages, c.state.Drops)
	}
}

func TestTheDefaultDeliveryLimitMakesNoCycle(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", toDead("x-queue-type", "quorum")),
		declare("dead", arguments("x-message-ttl", 10, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "q")))
	c.send("", "q", nil)
	for tag := range command.DeliveryTag(21) {
		c.must(command.Get{Queue: "q"}, command.Recover{Written: tag + 1})
	}
	if got := c.depth("dead").Ready; got != 1 {
		t.Fatalf("%d have passed the limit", got)
	}
	c.wait(20)
	if got := c.depth("q").Ready; got != 1 {
		t.Fatalf("%d have come back, and the drops are %v", got, c.state.Drops)
	}
}
