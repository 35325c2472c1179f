package fsm

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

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
