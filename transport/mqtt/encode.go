package mqtt

import (
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// publishes lend a writer the memory for a topic and properties.
var publishes = sync.Pool{New: func() any { return new(mqtt.Publish) }}

// Encode implements transport.Codec.
func (c *codec) Encode(out *transport.Output, e *session.Event) error {
	switch e.Kind {
	case session.Delivered:
		return c.deliver(out, e)
	case session.Confirmed:
		for _, ack := range c.unanswered.take(int(e.Count)) {
			if c.unroutable {
				ack.Reason, c.unroutable = mqtt.NoMatchingSubscribers, false
			}
			out.Bytes = ack.Append(out.Bytes, c.version)
		}
	case session.Refused:
		c.turnAway(out, c.unanswered.take(1)[0])
	case session.Answered:
		c.answer(out, e.Reply)
	case session.Cancelled:
		// The client would wait for messages that never come. When it is back, it can subscribe again.
		c.conn.Session.Stop(refuse(mqtt.Errorf(mqtt.AdministrativeAction, "queue '%s' was deleted", e.Consumer)))
	case session.Failed:
		c.conn.Session.Stop(e.Channel.State().Err)
	}
	return nil
}

// turnAway closes the connection before version 5, which has no other way to say no.
func (c *codec) turnAway(out *transport.Output, ack mqtt.Ack) {
	if c.version < mqtt.V5 {
		c.conn.Session.Stop(refuse(mqtt.Errorf(mqtt.QuotaExceeded, "a message was turned away: a queue is full, or too many are retained")))
		return
	}
	ack.Reason = mqtt.QuotaExceeded
	out.Bytes = ack.Append(out.Bytes, c.version)
}

func (c *codec) answer(out *transport.Output, reply *command.Reply) {
	switch {
	case reply.Op == command.OpPublish:
		c.unroutable = true
	case reply.MQTT == nil:
	case reply.Op == command.OpMQTTAcknowledge:
		for _, ack := range reply.MQTT.Acks {
			out.Bytes = ack.Append(out.Bytes, c.version)
		}
	default:
		out.Bytes = reply.MQTT.Suback.Append(out.Bytes, c.version)
	}
}

func (c *codec) deliver(out *transport.Output, e *session.Event) error {
	p, m := publishes.Get().(*mqtt.Publish), e.Message
	defer publishes.Put(p)
	if err := c.describe(p, e); err != nil {
		return err
	}
	if !p.Fits(c.version, c.clientMaxPacket) {
		// The standard has such a message dropped, as if it had been sent.
		c.channel.Post(command.MQTTAcknowledge{Type: mqtt.PUBACK, PacketIDs: []uint16{p.PacketID}, Refused: true})
		return nil
	}
	out.Bytes = p.Append(out.Bytes, c.version)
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
	return nil
}

// describe fills p from a delivery, and reuses its memory.
func (c *codec) describe(p *mqtt.Publish, e *session.Event) error {
	var stored amqp.Properties
	if err := stored.Parse(e.Message.Properties); err != nil {
		return err
	}
	d := command.ParseMQTTDelivery(e.Consumer)
	*p = mqtt.Publish{
		Topic: mqtt.AppendTopic(p.Topic[:0], e.Message.RoutingKey, stored.Headers), Properties: p.Properties[:0],
		QoS: d.QoS, Retain: d.Retain, Dup: e.Redelivered, PacketID: d.PacketID, PayloadBytes: int(e.Message.BodyBytes),
	}
	if c.version < mqtt.V5 {
		return nil
	}
	p.Properties = p.Properties.AppendStored(&stored)
	if stored.Flags&amqp.HasExpiration != 0 {
		p.Properties = p.Properties.AppendNumber(mqtt.MessageExpiry, d.ExpirySeconds)
	}
	for _, id := range d.SubscriptionIDs {
		p.Properties = p.Properties.AppendNumber(mqtt.SubscriptionID, id)
	}
	return nil
}
