package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestADeadLetterThatReachesNoQueueLeavesATrace(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", arguments("x-max-length", 0, "x-dead-letter-exchange", "amq.direct", "x-dead-letter-routing-key", "nowhere",
		"x-dead-letter-strategy", "at-most-once")))
	c.send("", "q", nil)
	c.flush()
	v := c.vhosts.get("/")
	if samples := v.exchanges.get("amq.direct").Unroutable; len(samples) != 1 || samples[0].RoutingKey != "nowhere" || v.Counters[command.DroppedUnroutable] != 1 {
		t.Fatalf("%d counted, with the samples %+v", v.Counters[command.DroppedUnroutable], samples)
	}
}
