package amqp091

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

func toMissingExchange(number uint16) []byte {
	return amqp.AppendContentHeader(frames(number, &amqp.BasicPublish{Exchange: []byte("missing")}), number, 0, nil)
}

func TestConfirmsAndTheErrorComeBeforeCloseOK(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	// The node finds the bad tag first, but the machine's error is the earlier one.
	c.write(frames(1, &amqp.ConfirmSelect{NoWait: true}), message(1, "q", "kept"), toMissingExchange(1), message(1, "q", "dropped"),
		frames(1, &amqp.BasicAck{DeliveryTag: 9}, &amqp.ChannelClose{}))
	equal(t, "confirmed", expect[*amqp.BasicAck](c, 1).DeliveryTag, 1)
	got := expect[*amqp.ChannelClose](c, 1)
	equal(t, "close", [3]int{int(got.ReplyCode), int(got.ClassID), int(got.MethodID)}, [3]int{404, 60, 40})
	expect[*amqp.ChannelCloseOK](c, 1)
	equal(t, "ready", n.depth("q").Ready, 1)
}

func TestNumberIsReusableAfterAnyClose(t *testing.T) {
	c := startNode(t, transport.Config{}).connect()
	open, closing, closeOK := &amqp.ChannelOpen{}, &amqp.ChannelClose{}, &amqp.ChannelCloseOK{}
	for _, reopening := range [][]amqp.Method{{closeOK, open}, {closing, closeOK, open}, {closing, open, closeOK}, {closing, open}} {
		c.write(toMissingExchange(1), messageStart(1, "q", 5, nil))
		expect[*amqp.ChannelClose](c, 1)
		c.send(1, reopening...)
		if reopening[0] == closing {
			expect[*amqp.ChannelCloseOK](c, 1)
		}
		expect[*amqp.ChannelOpenOK](c, 1)
		c.sync(1)
	}
	c.send(1, closing, open)
	expect[*amqp.ChannelCloseOK](c, 1)
	expect[*amqp.ChannelOpenOK](c, 1)
	c.sync(1)
}

func TestCloseOKWaitsForTheLog(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	n.broker.Pause()
	c.write(message(1, "q", "m"), frames(1, &amqp.ChannelClose{}))
	c.open(2) // answered at once, so a close-ok that did not wait would come first
	c.send(0, &amqp.ConnectionClose{})
	eventually(t, "the close to be proposed", func() bool { return n.broker.Proposed(command.OpCloseConnection) })
	n.broker.EndEpoch()
	equal(t, "code", expect[*amqp.ConnectionClose](c, 0).ReplyCode, amqp.ConnectionForced)
	equal(t, "bytes after the close", len(c.expectHangUp()), 0)
}

func TestNoCloseOKForPublishesThatAFailedConnectionDropped(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	consume := &amqp.BasicConsume{Queue: "q", ConsumerTag: "twice", NoWait: true}
	c.write(frames(1, consume, consume), message(1, "q", "dropped"), frames(1, &amqp.ChannelClose{}))
	c.expectClose(amqp.NotAllowed, "twice")
}

// amqplib's connection.close overtakes the publishes that it has buffered.
func TestClientMayWriteOnAfterItsClose(t *testing.T) {
	c := startNode(t, transport.Config{}).connect()
	c.write(frames(0, &amqp.ConnectionClose{}), bytes.Repeat(message(1, "q", "late"), 200_000))
	expect[*amqp.ConnectionCloseOK](c, 0)
}

func TestConnectionClosesCross(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	n.broker.Administer(command.DeleteUser{Name: "guest"})
	equal(t, "code", expect[*amqp.ConnectionClose](c, 0).ReplyCode, amqp.ConnectionForced)
	c.send(0, &amqp.ConnectionClose{})
	expect[*amqp.ConnectionCloseOK](c, 0)
	c.expectHangUp()
}

func TestPublishesBeforeAHangUpAreKept(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	c.write(bytes.Repeat(message(1, "q", "m"), 5000), messageStart(1, "q", 200_000, nil), bodyFrames(1, make([]byte, 150_000)))
	must(t, c.Close())
	eventually(t, "the connection to be released", func() bool { return n.broker.Connections() == 0 })
	equal(t, "ready", n.depth("q").Ready, 5000)
}

func TestShutdownReleasesClientsThroughTheLog(t *testing.T) {
	n := startNode(t, transport.Config{})
	c, unspoken := n.connect(), n.dial()
	c.write(message(1, "q", "m"))
	c.get(1)
	done := make(chan error)
	go func() { done <- n.Shutdown(context.Background()) }()
	c.expectClose(amqp.ConnectionForced, "shutdown")
	must(t, receive(t, done))
	equal(t, "bytes for a client that never spoke", len(unspoken.expectHangUp()), 0)
	equal(t, "ready", n.depth("q").Ready, 1)
	equal(t, "connections", n.broker.Connections(), 0)
	if socket, err := net.Dial("tcp", n.address); err == nil {
		_ = socket.Close()
		t.Error("the listener is still open")
	}
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	n.broker.Pause()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	equal(t, "timed out", errors.Is(n.Shutdown(ctx), context.DeadlineExceeded), true)
	c.expectHangUp()
}

func TestChannelsClosingUnderDeliveriesLoseNothing(t *testing.T) {
	const count = 300
	n := startNode(t, transport.Config{})
	n.connect().write(bytes.Repeat(message(1, "q", "m"), count))
	n.awaitDepth("q", count, 0)
	connection, _ := n.library()
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for range 15 {
				channel, err := connection.Channel()
				if err == nil {
					_, err = channel.Consume("q", "", false, false, false, false, nil)
				}
				if err != nil {
					t.Error(err)
					return
				}
				if worker%2 == 0 {
					_ = channel.Ack(1<<40, false) // so that the server's close crosses ours
				}
				_ = channel.Close()
			}
		})
	}
	workers.Wait()
	n.awaitDepth("q", count, 0)
	must(t, connection.Close())
}

func TestUnreadableMessageClosesTheConnection(t *testing.T) {
	n := startNode(t, transport.Config{})
	getter, publisher := n.connect(), n.connect()
	getter.write(message(1, "q", "m"))
	getter.sync(1)
	n.broker.FailReads.Store(true)
	getter.send(1, &amqp.BasicGet{Queue: "q"})
	getter.expectClose(amqp.InternalError, "cannot read a message")
	equal(t, "ready", n.depth("q").Ready, 1)

	// No confirm may come without its return.
	publisher.write(frames(1, &amqp.ConfirmSelect{NoWait: true}), message(1, "nowhere", "m"))
	publisher.expectClose(amqp.InternalError, "cannot read a returned message")
}

func TestNoCloseOKAfterAFailedSubmit(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	n.broker.FailSubmits.Store(true)
	c.write(message(1, "q", "lost"), frames(1, &amqp.ChannelClose{}), frames(0, &amqp.ConnectionClose{}))
	equal(t, "code", expect[*amqp.ConnectionClose](c, 0).ReplyCode, amqp.ConnectionForced)
}
