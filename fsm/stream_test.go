package fsm

import (
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

type byteCounter int

func (n *byteCounter) Write(p []byte) (int, error) { *n += byteCounter(len(p)); return len(p), nil }

func TestAStreamsStateDoesNotHoldItsMessages(t *testing.T) {
	const messages = 64 << 10
	c := newClient(t, command.DefaultLimits())
	c.must(stream("s"))
	for i := range messages {
		c.send("", "nowhere", make([]byte, storeGapBytes)) // so that no page has spans
		if c.send("", "s", []byte(strconv.Itoa(i))); i%1024 == 1023 {
			c.flush()
			c.wait(1)
		}
	}
	var size byteCounter
	if err := c.Snapshot().Encode(&size); err != nil || size > messages/4 {
		t.Fatalf("the state takes %d bytes for %d messages: %v", size, messages, err)
	}
	c.restore(c.Snapshot())
	if !slices.Equal(c.bodies("s"), numbers(0, messages)) {
		t.Fatal("the stream reads back differently")
	}

	snapshot := c.Snapshot()
	clear(c.live)
	for range snapshot.Live() {
		continue
	}
	if snapshot.Err() == nil {
		t.Fatal("a live set without the unreadable pages' messages passed for whole")
	}
}

func TestAFilterThatSkipsMuchSpreadsOverEntries(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(stream("s"))
	for range 3 * (workPerEntry + workPerTick) {
		c.send("", "s", nil)
	}
	c.sendWith("", "s", "", "x-stream-filter-value", "rare")
	c.must(command.Qos{Prefetch: 1})
	c.wait(1)
	c.must(command.Consume{Queue: "s", Tag: "c", Arguments: arguments(offsetName, "first", "x-stream-filter", "rare")})
	if entries := c.wait(1); entries < 2 || c.depth("s").Unacked != 1 {
		t.Fatalf("%+v after %d entries", c.depth("s"), entries)
	}
}
