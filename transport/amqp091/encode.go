package amqp091

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// Encode implements transport.Codec.
func (c *codec) Encode(out *transport.Output, e *session.Event) error {
	var number uint16
	if e.Channel != nil {
		number = e.Channel.Owner.(*channel).number
	}
	out.Bytes = c.appendMethod(out.Bytes, number, e)
	m := e.Message
	if m == nil {
		return nil
	}
	out.Bytes = amqp.AppendContentHeader(out.Bytes, number, m.BodyBytes, m.Properties)
	for m.HasPart() {
		part, err := m.NextPart()
		if err != nil {
			return err
		}
		out.Bytes = amqp.AppendBody(out.Bytes, number, part, int(c.conn.Peer.FrameMax))
		if err := out.FlushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// appendMethod builds each method where it is written, so that none is allocated.
func (c *codec) appendMethod(dst []byte, number uint16, e *session.Event) []byte {
	switch m := e.Message; e.Kind {
	case session.Delivered:
		c.consumerTag = append(c.consumerTag[:0], e.Consumer...)
		deliver := amqp.BasicDeliver{
			ConsumerTag: c.consumerTag, DeliveryTag: e.Tag, Redelivered: e.Redelivered,
			Exchange: m.Exchange, RoutingKey: m.RoutingKey,
		}
		return deliver.AppendFrame(dst, number)
	case session.Got:
		getOK := amqp.BasicGetOK{
			DeliveryTag: e.Tag, Redelivered: e.Redelivered, MessageCount: count32(e.Reply.Messages),
			Exchange: m.Exchange, RoutingKey: m.RoutingKey,
		}
		return getOK.AppendFrame(dst, number)
	case session.Confirmed:
		ack := amqp.BasicAck{DeliveryTag: e.Tag, Multiple: e.Count > 1}
		return ack.AppendFrame(dst, number)
	case session.Refused:
		nack := amqp.BasicNack{DeliveryTag: e.Tag}
		return nack.AppendFrame(dst, number)
	case session.Returned:
		returned := amqp.BasicReturn{ReplyCode: amqp.NoRoute, ReplyText: amqp.NoRoute.String(), Exchange: m.Exchange, RoutingKey: m.RoutingKey}
		return returned.AppendFrame(dst, number)
	case session.Answered:
		if reply := replyMethod(e.Reply); reply != nil {
			return reply.AppendFrame(dst, number)
		}
	case session.Cancelled:
		if c.wantsCancels {
			cancel := amqp.BasicCancel{ConsumerTag: e.Consumer, NoWait: true}
			return cancel.AppendFrame(dst, number)
		}
	case session.Failed:
		closing := amqp.ChannelClose(closeFor(e.Channel.State().Err))
		return closing.AppendFrame(dst, number)
	case session.Closed:
		return new(amqp.ChannelCloseOK).AppendFrame(dst, number)
	}
	return dst
}
