package mqtt

import (
	"bytes"
	"math"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

// partBytes of a large payload are worth waiting for before they are passed on.
const partBytes = 64 << 10

var (
	exchange = []byte(mqtt.Exchange)
	storers  = sync.Pool{New: func() any { return new(mqtt.Storer) }}
)

// decodePublish passes a small message on whole, and starts a large one.
func (c *codec) decodePublish(h mqtt.Header, data []byte) (used, need int, err error) {
	if limit := c.maxPacketBytes(); h.PacketBytes() > limit {
		return 0, 0, refuse(mqtt.Errorf(mqtt.PacketTooLarge, "a packet may have %d bytes, not %d", limit, h.PacketBytes()))
	}
	// This much has all but the payload. Even an alarm waits for it, as held bytes are decoded in one call.
	if start := h.Bytes + min(h.Rest, maxControlBytes); len(data) < start {
		return 0, start, nil
	}
	if c.conn.Alarm() != nil {
		c.holdLeft = h.PacketBytes()
		return c.holdPart(data), 0, nil
	}
	var p mqtt.Publish
	payloadAt, wrong := p.Parse(h, data[h.Bytes:], c.version)
	if wrong == nil && (payloadAt == 0 || payloadAt > maxControlBytes) {
		wrong = tooLarge(h)
	}
	if wrong == nil {
		wrong = c.admit(&p)
	}
	if wrong != nil {
		return 0, 0, refuse(wrong)
	}
	if p.QoS == 2 {
		if err := c.request(command.MQTTExactlyOnce{PacketID: p.PacketID}, true); err != nil {
			return 0, 0, err
		}
	}
	used = min(len(data), h.PacketBytes())
	if err := c.publish(&p, data[h.Bytes+payloadAt:used]); err != nil {
		return 0, 0, &refusal{mqtt.PacketTooLarge, err}
	}
	return used, 0, nil
}

// admit checks a publish, gives it the topic of its alias, and notes the answer that it is owed.
func (c *codec) admit(p *mqtt.Publish) *mqtt.Error {
	if _, given := p.Properties.Get(mqtt.SubscriptionID); given {
		return mqtt.Errorf(mqtt.ProtocolError, "a client's PUBLISH has a subscription identifier")
	}
	if alias, given := p.Properties.Get(mqtt.TopicAlias); given {
		if err := c.resolveAlias(p, alias.Number); err != nil {
			return err
		}
	}
	switch {
	case len(p.Topic) == 0:
		return mqtt.Errorf(mqtt.ProtocolError, "a PUBLISH has neither a topic nor a known alias")
	case !mqtt.ValidTopic(p.Topic):
		return mqtt.Errorf(mqtt.TopicNameInvalid, "cannot publish to %.256q, which holds a wildcard", p.Topic)
	case p.QoS > 0 && !c.unanswered.push(p):
		return mqtt.Errorf(mqtt.ReceiveMaximumExceeded, "more than %d publishes are unacknowledged", math.MaxUint16)
	}
	return nil
}

func (c *codec) resolveAlias(p *mqtt.Publish, alias uint32) *mqtt.Error {
	if alias == 0 || alias > maxTopicAliases {
		return mqtt.Errorf(mqtt.TopicAliasInvalid, "topic alias %d is not from 1 to %d", alias, maxTopicAliases)
	}
	if len(p.Topic) == 0 {
		p.Topic = c.aliases[alias]
		return nil
	}
	if c.aliases == nil {
		c.aliases = map[uint32][]byte{}
	}
	c.aliases[alias] = bytes.Clone(p.Topic)
	return nil
}

// publish takes as much of the payload as has arrived. It fails only for a size.
func (c *codec) publish(p *mqtt.Publish, payload []byte) error {
	storer := storers.Get().(*mqtt.Storer)
	defer storers.Put(storer)
	key, properties := storer.Store(p, time.Now)
	if len(payload) == p.PayloadBytes {
		return c.channel.Publish(0, command.Envelope{Exchange: exchange, RoutingKey: key, Properties: properties, Body: payload})
	}
	if err := c.channel.Begin(0, exchange, key); err != nil {
		return err
	}
	if err := c.channel.Describe(properties, uint64(p.PayloadBytes)); err != nil {
		return err
	}
	c.payloadLeft = p.PayloadBytes - len(payload)
	return c.channel.Append(payload, false)
}

func (c *codec) appendPayload(data []byte) (used, need int, err error) {
	used = min(len(data), c.payloadLeft)
	c.payloadLeft -= used
	return used, min(c.payloadLeft, partBytes), c.channel.Append(data[:used], c.payloadLeft == 0)
}

// holdPart keeps what has arrived of a PUBLISH until the alarm clears. All other
// packets go on, so that a blocked client can still drain its subscriptions.
func (c *codec) holdPart(data []byte) (used int) {
	used = min(len(data), c.holdLeft)
	c.holdLeft -= used
	c.conn.Hold(data[:used])
	return used
}

// Resume implements transport.Codec.
func (c *codec) Resume() { c.holdLeft = 0 }

// unanswered are the publishes that await their PUBACK or PUBREC, oldest first.
// The reader adds to them, and the writer takes them.
type unanswered struct {
	mu   sync.Mutex
	acks []mqtt.Ack
}

func (u *unanswered) push(p *mqtt.Publish) (ok bool) {
	ack := mqtt.Ack{Type: mqtt.PUBACK, PacketID: p.PacketID}
	if p.QoS == 2 {
		ack.Type = mqtt.PUBREC
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.acks) == math.MaxUint16 {
		return false
	}
	u.acks = append(u.acks, ack)
	return true
}

// take returns memory that push never writes to again.
func (u *unanswered) take(count int) []mqtt.Ack {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := u.acks[:count]
	u.acks = u.acks[count:]
	if len(u.acks) == 0 {
		u.acks = nil // an idle client holds nothing
	}
	return taken
}
