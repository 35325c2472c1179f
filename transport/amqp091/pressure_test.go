package amqp091

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

// behind tells whether a client leaves so much unread that its reader must pause.
func (n *node) behind() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.conns, func(c *transport.Conn) bool { return c.Session.State().Behind })
}

// narrow makes the kernel hold little between the server and its clients.
func (n *node) narrow(clients ...*client) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, socket := range n.sockets {
		must(n.t, socket.(*net.TCPConn).SetWriteBuffer(64<<10))
	}
	for _, c := range clients {
		must(n.t, c.Conn.(*net.TCPConn).SetReadBuffer(256<<10))
	}
}

func (n *node) setAlarm(raised bool) {
	n.broker.SetAlarm(raised)
	eventually(n.t, "the server to see the alarm", func() bool { return (n.Alarms().Holding("/") != nil) == raised })
}

// stalledConsumer has been given count large messages, and has read one.
func stalledConsumer(n *node, count int, noAck bool) *client {
	c := n.connect()
	n.narrow(c)
	c.write(bytes.Repeat(message(1, "q", strings.Repeat("x", 200_000)), count), frames(1, &amqp.BasicConsume{Queue: "q", NoAck: noAck, NoWait: true}))
	expect[*amqp.BasicDeliver](c, 1)
	c.body()
	return c
}

func TestCloseDoesNotWaitForAStalledWriter(t *testing.T) {
	const count = 30
	n := startNode(t, transport.Config{})
	stalled, other := stalledConsumer(n, count, false), n.connect()
	stalled.send(1, &amqp.ChannelClose{})
	n.awaitDepth("q", count, 0)

	seen := 1
	for method, _ := stalled.method(); method.ID() != amqp.ChannelCloseOKID; method, _ = stalled.method() {
		equal(t, "body bytes", len(stalled.body()), 200_000)
		seen++
	}
	equal(t, "some deliveries were held back", seen < count, true)
	for i := range count {
		got, _ := other.get(1)
		equal(t, "redelivered", got.Redelivered, i < seen)
	}
}

func TestUnwrittenNoAckDeliveriesSurviveAHangUp(t *testing.T) {
	n := startNode(t, transport.Config{})
	stalled := stalledConsumer(n, 30, true)
	must(t, stalled.Close())
	eventually(t, "most messages to return", func() bool { return n.depth("q").Ready > 15 })
}

func TestAckOfAnUnwrittenTagIsRefused(t *testing.T) {
	n := startNode(t, transport.Config{})
	stalled := stalledConsumer(n, 30, false)
	stalled.send(1, &amqp.BasicAck{DeliveryTag: 30, Multiple: true})
	n.awaitDepth("q", 30, 0)
}

func TestClientThatDoesNotReadIsPaused(t *testing.T) {
	const count, size = 400, 30_000
	n := startNode(t, transport.Config{})
	c, other := n.connect(), n.connect()
	n.narrow(c)
	written := make(chan error, 1)
	go func() {
		_, err := c.Write(bytes.Repeat(message(1, "nowhere", strings.Repeat("x", size)), count))
		written <- err
	}()
	eventually(t, "the outbox to fill", n.behind)
	for range 200 {
		other.sync(1)
	}
	if taken := n.Stats().MessageSizes.Count; taken > count/2 {
		t.Fatalf("%d publishes were read from a client that reads no returns", taken)
	}
	for range count {
		expect[*amqp.BasicReturn](c, 1)
		equal(t, "body bytes", len(c.body()), size)
	}
	must(t, receive(t, written))
}

// pauseReader has a message returned to the client that is too large to wait unread.
func (n *node) pauseReader(c *client, bodyBytes int) {
	c.write(message(1, "nowhere", strings.Repeat("x", bodyBytes)))
	eventually(n.t, "the outbox to fill", n.behind)
	c.write(heartbeatFrame) // ends a read that had begun
}

func TestAFrozenClientIsDroppedWhileItsReaderIsPaused(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{})
	c := n.connectTuned(amqp.ConnectionTuneOK{Heartbeat: 1})
	n.narrow(c)
	c.write(message(1, "q", "held"))
	c.get(1)
	n.pauseReader(c, 4<<20)
	n.awaitDepth("q", 1, 0)
	eventually(t, "the socket to go", func() bool { return n.Stats().Sockets == 0 })
	equal(t, "the reason is logged", strings.Contains(n.log.take(), "missed heartbeats"), true)
}

func TestAPausedClientThatGoesOnReadingIsKept(t *testing.T) {
	t.Parallel()
	const size = 12 << 20
	n := startNode(t, transport.Config{})
	c := n.connectTuned(amqp.ConnectionTuneOK{Heartbeat: 1})
	n.narrow(c)
	n.pauseReader(c, size)
	expect[*amqp.BasicReturn](c, 1)
	equal(t, "frame type", c.frame().Type, amqp.FrameHeader)
	for missing := size; missing > 0; time.Sleep(30 * time.Millisecond) { // three heartbeat intervals in all
		missing -= len(c.frame().Payload)
	}
	c.sync(1)
}

func TestAStalledDeliveryLetsGoOfTheStore(t *testing.T) {
	const size = 4 << 20
	n := startNode(t, transport.Config{}, func(b *transport.Bounds) { b.PinTime = time.Millisecond })
	c := n.connect()
	n.narrow(c)
	c.write(message(1, "q", strings.Repeat("x", size)), frames(1, &amqp.BasicGet{Queue: "q"}))
	expect[*amqp.BasicGetOK](c, 1)
	eventually(t, "the pin to lapse", func() bool { return n.broker.Pins.Load() == 0 })
	equal(t, "body bytes", len(c.body()), size)
	c.sync(1)
	equal(t, "pins", n.broker.Pins.Load(), 0)
}

func TestAlarmBlocksPublishesAndLetsAcksPass(t *testing.T) {
	n := startNode(t, transport.Config{})
	c, consumer := n.connect(), n.connect()
	c.open(2)
	c.write(message(1, "q", "a"), message(1, "q", "b"))
	c.get(1)
	c.get(2)
	n.setAlarm(true)

	c.write(message(1, "q", "late"), frames(1, &amqp.BasicAck{DeliveryTag: 1}), frames(2, &amqp.BasicAck{DeliveryTag: 1}))
	equal(t, "reason", expect[*amqp.ConnectionBlocked](c, 0).Reason, "low on "+string(command.Disk))
	c.sync(2)
	n.awaitDepth("q", 0, 1) // the ack behind the publish waits with it
	eventually(t, "one blocked connection", func() bool { return n.Stats().BlockedConnections == 1 })
	consumer.sync(1)

	c.send(0, &amqp.ConnectionClose{})
	n.setAlarm(false)
	expect[*amqp.ConnectionUnblocked](c, 0)
	expect[*amqp.ConnectionCloseOK](c, 0)
	got, body := consumer.get(1)
	equal(t, "body", body, "late")
	equal(t, "messages left", got.MessageCount, 0)
}

func TestBlockedClientIsReadOnlySoFar(t *testing.T) {
	t.Parallel()
	const count = 40
	for _, hangUp := range []bool{false, true} {
		n := startNode(t, transport.Config{}, func(b *transport.Bounds) { b.HeldBytes = 10_000 })
		c := n.connect()
		c.open(2)
		n.setAlarm(true)
		c.write(bytes.Repeat(message(1, "q", strings.Repeat("x", 1000)), count))
		expect[*amqp.ConnectionBlocked](c, 0)
		equal(t, "the probe of a paused reader", c.anyFrame().Type, amqp.FrameHeartbeat)
		if hangUp {
			must(t, c.Close())
			eventually(t, "the hang-up to be noticed", func() bool { return n.Stats() == transport.Stats{} })
			equal(t, "ready", n.depth("q").Ready, 0)
			continue
		}
		c.send(2, &amqp.BasicQos{})
		equal(t, "the next probe, and no reply", c.anyFrame().Type, amqp.FrameHeartbeat)
		n.setAlarm(false)
		expect[*amqp.ConnectionUnblocked](c, 0)
		expect[*amqp.BasicQosOK](c, 2)
		equal(t, "ready", n.depth("q").Ready, count)
	}
}

func TestConfirmsBehindAStalledWriterBecomeOne(t *testing.T) {
	const deliveries, publishes = 30, 50
	n := startNode(t, transport.Config{})
	c := stalledConsumer(n, deliveries, false)
	c.send(1, &amqp.QueueDeclare{Queue: "other", Durable: true, NoWait: true}, &amqp.ConfirmSelect{NoWait: true})
	for i := range int64(publishes) {
		c.write(message(1, "other", "m"))
		n.awaitDepth("other", i+1, 0)
	}
	for range deliveries - 1 {
		expect[*amqp.BasicDeliver](c, 1)
		c.body()
	}
	equal(t, "confirm", *expect[*amqp.BasicAck](c, 1), amqp.BasicAck{DeliveryTag: publishes, Multiple: true})
}
