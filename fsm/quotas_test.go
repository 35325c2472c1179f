package fsm

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

func (c *client) requireBlocked(want ...command.Quota) {
	c.t.Helper()
	c.restore(c.Snapshot())
	var got []command.Quota
	for _, v := range c.View().BlockedVHosts() {
		got = append(got, v.QuotasReached...)
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("the quotas reached are %v, not %v", got, want)
	}
}

func TestStoredBytesOfEveryKindCountTowardsTheQuota(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(command.SetLimit{Name: "/", Quota: command.MaxStoredBytes, Value: 50}, declare("q", nil), stream("log"),
		declare("mortal", arguments("x-message-ttl", 0, "x-dead-letter-exchange", "missing")),
		exchangeOf("later", routing.DelayedType, "x-delayed-type", "fanout"))
	const ten = "0123456789"
	for _, queue := range []string{"q", "q", "log", "mortal"} {
		c.send("", queue, []byte(ten))
	}
	c.must(command.Get{Queue: "q"})
	c.requireBlocked()
	c.sendWith("later", "", ten, "x-delay", 60_000)
	c.flush()
	c.requireBlocked(command.MaxStoredBytes)
	c.must(command.DeleteQueue{Name: "log"})
	c.requireBlocked()
}

func TestAVHostPublishesNoFasterThanItsRate(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(command.SetLimit{Name: "/", Quota: command.MaxPublishRate, Value: 100}, declare("q", nil))
	for range 500 {
		c.send("", "q", nil)
	}
	c.buffer.Add(1, command.CloseChannel{})
	c.flush()
	c.requireBlocked(command.MaxPublishRate)
	c.wait(2000)
	if got := c.depth("q").Ready; got != 300 {
		t.Fatalf("%d have entered after 2 s, with a second's worth at once", got)
	}
	c.wait(3000)
	c.requireBlocked()
	if got := c.depth("q").Ready; got != 500 {
		t.Fatalf("%d have entered in the end", got)
	}
}

func TestAnOperatorsLimitHoldsRetriesAndStreams(t *testing.T) {
	for _, overflow := range []string{"drop-head", "reject-publish"} {
		c := newClient(t, command.DefaultLimits())
		c.must(command.PutPolicy{VHost: "/", Name: "cap", Operator: true, Pattern: ".*", ApplyTo: "queues", Definition: arguments("max-length", 3, "overflow", overflow)},
			stream("log"), declare("q", arguments("x-delayed-retry-type", "all", "x-delayed-retry-min", 60_000)), command.Consume{Queue: "q"})
		for tag := range command.DeliveryTag(10) {
			c.send("", "log", nil)
			c.send("", "q", nil)
			c.must(command.Recover{Written: tag + 1})
		}
		if retrying, streamed := c.depth("q").Retrying, c.depth("log").Ready; retrying != 3 || streamed != 3 {
			t.Errorf("%s: %d wait for a retry, and the stream has %d", overflow, retrying, streamed)
		}
	}
}
