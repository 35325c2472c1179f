package fsm

import (
	"slices"
	"strings"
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
	const size = 1000
	large := strings.Repeat("x", size)
	for _, part := range []struct{ body, header string }{{body: large}, {header: large}} {
		c := newClient(t, command.DefaultLimits())
		c.must(command.SetLimit{Name: "/", Quota: command.MaxStoredBytes, Value: 5 * size}, declare("q", nil), stream("log"),
			declare("mortal", arguments("x-message-ttl", 0, "x-dead-letter-exchange", "missing")),
			exchangeOf("later", routing.DelayedType, "x-delayed-type", "fanout"))
		for _, queue := range []string{"q", "q", "log", "mortal"} {
			c.sendWith("", queue, part.body, "note", part.header)
		}
		c.must(command.Get{Queue: "q"})
		c.requireBlocked()
		c.sendWith("later", "", part.body, "note", part.header, "x-delay", 60_000)
		c.flush()
		c.requireBlocked(command.MaxStoredBytes)
		c.must(command.DeleteQueue{Name: "log"})
		c.requireBlocked()
		c.must(command.DeleteQueue{Name: "q"}, command.DeleteQueue{Name: "mortal"}, command.DeleteExchange{Name: "later"})
		if left := c.StoredBytes(); left != 0 {
			t.Errorf("%d bytes are still counted", left)
		}
	}
}

func TestStoredBytesReturnToNothingThroughPages(t *testing.T) {
	const count = 20_000
	w := newTenants(t, 1)
	w.bounds.pagesPerTick, w.second.bounds.pagesPerTick = 1, 1
	w.connect()
	w.add(declare("deep", nil), stream("logs"))
	for range count {
		w.send("", "deep", nil)
		w.send("", "logs", nil)
	}
	w.finish()
	w.agree()
	stored := func() int { return int(w.second.vhosts.get("/").storedBytes) }
	envelope := int(w.vhosts.get("/").queue("deep").ready.Front().Message.Extent.Length)
	w.require("bytes", stored(), 2*count*envelope)
	w.add(command.PutPolicy{VHost: "/", Name: "none", Operator: true, ApplyTo: "queues", Definition: arguments("max-length", 0)})
	w.finish()
	w.require("bytes", stored(), 0)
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
