package cluster

import (
	"encoding/binary"
	"sync/atomic"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const testChannel = 1

// client is a connection with one channel in confirm mode. It publishes numbered messages.
type client struct {
	t       testing.TB
	session command.Session
	buffer  command.Buffer

	published                     atomic.Uint64
	answers, confirmed, delivered atomic.Uint64
	ended                         atomic.Bool
	acks                          bool
	news                          wakeup
}

func connect(t testing.TB, n *Node) *client {
	t.Helper()
	c := &client{t: t, news: newWakeup()}
	eventually(t, "a session is attached", func() bool {
		var err error
		c.session, err = n.Attach(c)
		return err == nil
	})
	t.Cleanup(c.session.Detach)
	c.call(0, command.OpenConnection{Peer: command.Peer{VHost: "/", User: "guest"}})
	c.call(testChannel, command.OpenChannel{Number: 1})
	c.call(testChannel, command.SelectConfirms{})
	return c
}

func (c *client) Handle(effects []command.Effect) {
	var acks command.Buffer
	for i := range effects {
		switch e := &effects[i]; {
		case e.Connection != c.session.Connection():
			c.t.Errorf("connection %d got an effect for connection %d", c.session.Connection(), e.Connection)
		case e.Kind == command.Answer:
			c.answers.Add(1)
		case e.Kind == command.Confirm:
			c.confirmed.Store(e.Tag)
		case e.Kind == command.Deliver:
			if want := c.delivered.Add(1); e.Tag != want {
				c.t.Errorf("delivery %d has tag %d", want, e.Tag)
			}
			if tag := command.DeliveryTag(e.Tag); c.acks {
				acks.Settle(testChannel, command.Settle{Op: command.OpAck, First: tag, Last: tag})
			}
		default:
			c.t.Errorf("unexpected effect %+v with reply %+v", e, e.Reply)
		}
	}
	c.session.Post(&acks)
	c.news.wake()
}

func (c *client) Ended(error) { c.ended.Store(true) }

func (c *client) call(channel command.ChannelID, request command.Command) {
	c.t.Helper()
	want := c.answers.Load() + 1
	c.buffer.Add(channel, request)
	must(c.t, c.session.Submit(c.t.Context(), &c.buffer))
	eventually(c.t, "the command is answered", func() bool { return c.answers.Load() == want })
}

func (c *client) declare(queue string, arguments amqp.Table) {
	c.t.Helper()
	c.call(testChannel, command.DeclareQueue{Queue: command.Queue{Name: queue, Durable: true, Arguments: arguments}})
}

func (c *client) consume(queue string, acks bool) {
	c.t.Helper()
	c.acks = acks
	c.call(testChannel, command.Consume{Queue: queue, Tag: "consumer"})
}

// send does not wait for confirms.
func (c *client) send(queue string, count, size int) error {
	envelope := command.Envelope{RoutingKey: []byte(queue), Properties: []byte{0, 0}, Body: make([]byte, size)}
	for i := range count {
		binary.BigEndian.PutUint64(envelope.Body, c.published.Add(1))
		c.buffer.Publish(testChannel, 0, &envelope)
		if c.buffer.Full() || i == count-1 {
			if err := c.session.Submit(c.t.Context(), &c.buffer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *client) publish(queue string, count, size int) {
	c.t.Helper()
	must(c.t, c.send(queue, count, size))
	c.awaitConfirms()
}

func (c *client) awaitConfirms() {
	c.t.Helper()
	eventually(c.t, "all is confirmed", func() bool { return c.confirmed.Load() == c.published.Load() || c.ended.Load() })
	if c.ended.Load() {
		c.t.Fatal("the session has ended")
	}
}

// wantMessages reads a queue's bodies from the node's own store, and expects the numbers 1 to count.
func wantMessages(t testing.TB, n *Node, queue string, count uint64) {
	t.Helper()
	queueInfo(t, n, queue)
	defer n.Pin()()
	var extents []command.Extent
	n.Query(func(v command.View) {
		for m := range v.Browse("/", queue, 0) {
			extents = append(extents, m.Message.Extent)
		}
	})
	if uint64(len(extents)) != count {
		t.Fatalf("%s has %d messages in %q, want %d", n.config.NodeName, len(extents), queue, count)
	}
	reader := n.NewReader()
	defer reader.Release()
	for i, extent := range extents {
		stored, err := reader.Read(extent)
		must(t, err)
		var envelope command.Envelope
		must(t, envelope.Parse(stored))
		if number := binary.BigEndian.Uint64(envelope.Body); number != uint64(i+1) {
			t.Fatalf("%s has message %d in place %d", n.config.NodeName, number, i+1)
		}
	}
}
