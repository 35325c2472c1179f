package stomp

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// writer is the state that only a connection's writer touches.
type writer struct {
	consumers map[string]*subscription // by tag, as of the present event
	answers   map[*session.Channel]int // that no receipt has used yet
	confirmed uint64
	failure   ending // the first that it has found
	text      []byte // memory for a header's value
}

// Encode implements transport.Codec.
func (c *codec) Encode(out *transport.Output, e *session.Event) error {
	switch e.Kind {
	case session.Delivered:
		return c.deliver(out, e)
	case session.Confirmed:
		c.writer.confirmed = e.Tag
		out.Bytes = c.appendDueReceipts(out.Bytes)
	case session.Answered:
		out.Bytes = c.handleAnswer(out.Bytes, e)
	case session.Refused:
		c.failSend(amqp.ConnectionError(amqp.ResourceError, "a message was refused, because a queue that it is for is full and rejects publishes"))
	case session.Returned:
		c.failSend(amqp.ConnectionError(amqp.NotFound, "a message was refused, because the queue '%s' has been deleted", e.Message.RoutingKey))
	case session.Cancelled:
		c.fail(ending{cause: amqp.ConnectionError(amqp.NotFound,
			"the server cancelled the subscription %q, because its queue has been deleted", e.Consumer[len(idTagPrefix):])})
	case session.Failed:
		c.fail(ending{cause: e.Channel.State().Err, dropped: true})
	case session.Notified:
		out.Bytes = c.appendLastFrame(out.Bytes)
	}
	return nil
}

func (c *codec) handleAnswer(dst []byte, e *session.Event) []byte {
	switch e.Reply.Op {
	case command.OpFlow:
		c.writer.answers[e.Channel]++
		return c.appendDueReceipts(dst)
	case command.OpConsume:
		s := c.starting.pop()
		c.writer.consumers[s.tag] = s
	case command.OpCancel:
		s := c.writer.consumers[e.Reply.Name]
		delete(c.writer.consumers, s.tag)
		if s.unacked != nil {
			c.giveBackAll(s.unacked.takeAll())
		}
	}
	return dst
}

func (c *codec) giveBackAll(tags []command.DeliveryTag) {
	for some := range slices.Chunk(tags, command.MaxDisposed) {
		for run := range ranges(giveBack, some) {
			c.main.Post(command.Dispose{Settle: run, Released: true})
		}
	}
}

func (c *codec) deliver(out *transport.Output, e *session.Event) error {
	m := e.Message
	var properties amqp.Properties
	if err := properties.Parse(m.Properties); err != nil {
		return err
	}
	if !e.NoAck {
		c.writer.consumers[e.Consumer].unacked.add(command.DeliveryTag(e.Tag))
	}
	out.Bytes = c.appendDelivery(out.Bytes, e)
	out.Bytes = appendLength(appendProperties(out.Bytes, c.version, &properties), m.BodyBytes)
	for m.HasPart() {
		part, err := m.NextPart()
		if err != nil {
			return err
		}
		out.Bytes = append(out.Bytes, part...)
		if err := out.FlushIfFull(); err != nil {
			return err
		}
	}
	out.Bytes = append(out.Bytes, 0)
	return nil
}

// appendDelivery starts a MESSAGE with the headers that are the broker's.
func (c *codec) appendDelivery(dst []byte, e *session.Event) []byte {
	w, v := &c.writer, c.version
	dst = append(dst, "MESSAGE\n"...)
	if id, hasID := strings.CutPrefix(e.Consumer, idTagPrefix); hasID {
		dst = appendHeader(dst, v, "subscription", id)
	}
	w.text = appendDestination(w.text[:0], e.Message.Exchange, e.Message.RoutingKey)
	dst = appendHeader(dst, v, "destination", w.text)
	w.text = c.appendMessageID(w.text[:0], e.Consumer, e.Tag)
	dst = appendHeader(dst, v, "message-id", w.text)
	if v == v12 && !e.NoAck {
		dst = appendHeader(dst, v, "ack", w.text)
	}
	return appendHeader(dst, v, "redelivered", strconv.FormatBool(e.Redelivered))
}
