package stomp

import (
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// beginSend handles the headers of a SEND. Its body follows in parts.
func (c *codec) beginSend(f *frame) error {
	d, err := destinationOf(f)
	if err != nil {
		return err
	}
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	properties, err := c.propertiesOf(f)
	if err != nil {
		return err
	}
	if strings.HasPrefix(f.get("reply-to"), string(toTempQueue)) {
		properties.ReplyTo, err = c.tempQueue(f)
		if err != nil {
			return err
		}
	}
	ch := c.main
	if tx != nil {
		ch = tx.channel
	}
	flags, err := c.prepareTarget(ch, f, d)
	if err != nil {
		return err
	}
	if err := ch.Begin(flags, []byte(d.exchange), []byte(d.key)); err != nil {
		return err
	}
	c.sending, c.receipt.channel = ch, ch
	c.properties = properties.Append(c.properties[:0])
	return ch.Describe(c.properties, uint64(max(c.parser.bodyBytes, 0)))
}

// prepareTarget sees to it that a message for a missing queue is refused. A reply
// is not, since one caller that has left must not cost a server its connection.
func (c *codec) prepareTarget(ch *session.Channel, f *frame, d destination) (command.PublishFlags, error) {
	if d.kind != toQueue && d.kind != toAMQQueue {
		return 0, nil
	}
	if d.kind == toQueue {
		if err := c.declareOnce(ch, f, d); err != nil {
			return 0, err
		}
	}
	// A transaction would be told of a returned message only after its commit.
	if ch != c.main || c.firstUse(d) {
		return 0, ch.Request(command.CheckTarget{Queue: d.key}, true)
	}
	return command.Mandatory, nil
}

func (c *codec) appendBody(part []byte, last bool) error {
	ch := c.sending
	if !last {
		return ch.Append(part, false)
	}
	if ch != c.main {
		if err := ch.Append(part, true); err != nil {
			return err
		}
		return c.promiseReceipt()
	}
	// The confirm may reach the writer before Append returns.
	c.published++
	c.receipt.publish = c.published
	refused := c.receipt
	if err := c.promiseReceipt(); err != nil {
		return err
	}
	err := ch.Append(part, true)
	if err != nil {
		c.receipt = refused
	}
	return err
}

// tempQueue names the queue behind the frame's reply-to, which it makes and subscribes to on first use.
func (c *codec) tempQueue(f *frame) (name []byte, err error) {
	id, _, err := f.id("reply-to")
	if err != nil {
		return nil, err
	}
	if s := c.subscriptions[idTagPrefix+id]; s != nil {
		return []byte(s.queue), nil
	}
	s := &subscription{tag: idTagPrefix + id, queue: "amq.gen-" + session.RandomToken()}
	declare := command.DeclareQueue{Queue: command.Queue{Name: s.queue, Exclusive: true, AutoDelete: true}, ServerNamed: true}
	if err := c.main.Request(declare, true); err != nil {
		return nil, err
	}
	return []byte(s.queue), c.consume(s, amqp.Table{})
}
