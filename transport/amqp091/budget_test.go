package amqp091

import (
	"bytes"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/transport"
)

func TestBlockedClientsShareOneBudget(t *testing.T) {
	t.Parallel()
	const clients, each, budget = 20, 40, 256 << 10
	n := startNode(t, transport.Config{BufferedBytes: budget})
	var blocked []*client
	for range clients {
		blocked = append(blocked, n.connect())
	}
	n.setAlarm(true)
	for _, c := range blocked {
		c.write(bytes.Repeat(message(1, "q", strings.Repeat("x", 2000)), each))
		expect[*amqp.ConnectionBlocked](c, 0)
	}
	equal(t, "the probe of a paused reader", blocked[clients-1].anyFrame().Type, amqp.FrameHeartbeat)
	if held := n.Stats().BufferedBytes; held < budget || held > budget+transport.MaxReadBytes+clients*(32<<10) {
		t.Errorf("%d bytes are buffered, with a budget of %d", held, budget)
	}
	n.connect().sync(1)

	n.setAlarm(false)
	n.awaitDepth("q", clients*each, 0)
	eventually(t, "the budget to be free", func() bool { return n.Stats().BufferedBytes == 0 })
}

func TestAClientThatStopsWithinAFrameHoldsUpNobody(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{BufferedBytes: 1})
	body := strings.Repeat("0123456789", 50_000)
	large := message(1, "q", body)
	n.connect().write(large[:20_000])
	eventually(t, "the budget to be spent", func() bool { return n.Stats().BufferedBytes >= transport.MaxReadBytes })

	c := n.connect()
	c.write(large, large)
	for range 2 {
		_, got := c.get(1)
		equal(t, "the body is whole", got == body, true)
	}
}

func TestUnfinishedMessagesAreBoundedAcrossConnections(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	n := startNode(t, transport.Config{MaxMessageBytes: size}, func(b *transport.Bounds) { b.AllUnfinishedBytes = 2 * size })
	start := func(c *client, channel uint16) {
		c.open(channel + 1)
		c.write(messageStart(channel, "q", size, []byte{0, 0}))
	}
	first, second, third := n.connect(), n.connect(), n.connect()
	for _, c := range []*client{first, second, third} {
		start(c, 1)
		c.sync(2)
		c.sync(2)
	}
	start(third, 2)
	third.expectClose(amqp.ResourceError, "this node's clients")
	first.write(bodyFrames(1, make([]byte, size)))
	n.awaitDepth("q", 1, 0)
}
