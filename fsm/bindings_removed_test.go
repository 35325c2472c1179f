package fsm

import (
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

func TestNoMessageIsLostToTheBindingsOfADeletedQueue(t *testing.T) {
	const messages = 50
	for _, kind := range []routing.Kind{routing.LocalRandom, routing.ConsistentHash, routing.Fanout} {
		for _, bindsAgain := range []bool{false, true} {
			c := newClient(t, command.DefaultLimits())
			bind := func(queue string, key int) {
				c.must(command.BindQueue{Source: "x", Destination: queue, RoutingKey: strconv.Itoa(key)})
			}
			c.must(exchangeOf("x", string(kind)), declare("old", nil), declare("other", nil))
			for key := range 3 * fewBindings {
				bind("old", key+1)
			}
			c.must(command.DeleteQueue{Name: "old"})
			taker := "other"
			if bindsAgain {
				taker = "old"
				c.must(declare(taker, nil))
			}
			bind(taker, 1)
			for i := range messages {
				c.send("x", strconv.Itoa(i), nil)
			}
			c.flush()
			if got := c.depth(taker).Ready; got != messages {
				t.Errorf("%s: queue %s has %d of %d messages", kind, taker, got, messages)
			}
		}
	}
}
