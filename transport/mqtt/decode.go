package mqtt

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/transport"
)

var pingResponse = mqtt.AppendPacket(nil, mqtt.PINGRESP, nil)

// Decode implements transport.Codec.
func (c *codec) Decode(data []byte) (rest []byte, need int, err error) {
	for len(data) > 0 && need == 0 && err == nil {
		var used int
		used, need, err = c.decodeNext(data)
		data = data[used:]
	}
	// The acks before a faulty packet count.
	if ackErr := c.sendAcks(); err == nil {
		err = ackErr
	}
	return data, need, err
}

// decodeNext uses some of data, or says how many bytes it needs first.
func (c *codec) decodeNext(data []byte) (used, need int, err error) {
	if c.holdLeft > 0 {
		return c.holdPart(data), 0, nil
	}
	if c.payloadLeft > 0 {
		return c.appendPayload(data)
	}
	h, wrong := mqtt.ParseHeader(data, c.version)
	switch {
	case wrong != nil:
		return 0, 0, refuse(wrong)
	case h.Bytes == 0:
		return 0, len(data) + 1, nil
	case h.Type == mqtt.PUBLISH:
		return c.decodePublish(h, data)
	case h.Rest > maxControlBytes:
		return 0, 0, refuse(tooLarge(h))
	case len(data) < h.PacketBytes():
		return 0, h.PacketBytes(), nil
	}
	return h.PacketBytes(), 0, c.handle(h.Type, data[h.Bytes:h.PacketBytes()])
}

func (c *codec) handle(t mqtt.Type, body []byte) error {
	switch t {
	case mqtt.PUBACK, mqtt.PUBREC, mqtt.PUBREL, mqtt.PUBCOMP:
		return c.acknowledge(t, body)
	case mqtt.SUBSCRIBE, mqtt.UNSUBSCRIBE:
		return c.subscribe(t, body)
	case mqtt.PINGREQ:
		if len(body) > 0 {
			return refuse(mqtt.Errorf(mqtt.MalformedPacket, "a PINGREQ is not empty"))
		}
		c.conn.Session.Send(pingResponse)
		return nil
	case mqtt.DISCONNECT:
		return c.disconnect(body)
	default:
		return refuse(mqtt.Errorf(mqtt.ProtocolError, "a connected client cannot send %s", t))
	}
}

// acknowledge gathers a run of like packets into one command.
func (c *codec) acknowledge(t mqtt.Type, body []byte) error {
	ack, wrong := mqtt.ParseAck(t, body, c.version)
	if wrong != nil {
		return refuse(wrong)
	}
	refused := ack.Reason.Failed() && (t == mqtt.PUBACK || t == mqtt.PUBREC)
	if t != c.acks.Type || refused != c.acks.Refused || len(c.acks.PacketIDs) == command.MaxMQTTInFlight {
		if err := c.sendAcks(); err != nil {
			return err
		}
	}
	c.acks = command.MQTTAcknowledge{Type: t, Refused: refused, PacketIDs: append(c.acks.PacketIDs, ack.PacketID)}
	return nil
}

// sendAcks comes before any command that the acks must not follow.
func (c *codec) sendAcks() error {
	acks := c.acks
	if len(acks.PacketIDs) == 0 {
		return nil
	}
	c.acks.PacketIDs = acks.PacketIDs[:0]
	isAnswered := acks.Type == mqtt.PUBREC || acks.Type == mqtt.PUBREL
	return c.channel.Request(acks, !isAnswered)
}

func (c *codec) request(request command.Command, noWait bool) error {
	if err := c.sendAcks(); err != nil {
		return err
	}
	return c.channel.Request(request, noWait)
}

func (c *codec) subscribe(t mqtt.Type, body []byte) error {
	packet, wrong := mqtt.ParseSubscribe(t, body, c.version)
	if wrong != nil {
		return refuse(wrong)
	}
	if n := len(packet.Subscriptions); n > maxFiltersPerPacket {
		return refuse(mqtt.Errorf(mqtt.QuotaExceeded, "one %s may have %d topic filters, not %d", t, maxFiltersPerPacket, n))
	}
	if t == mqtt.SUBSCRIBE {
		id := packet.Properties.Number(mqtt.SubscriptionID, 0)
		return c.request(command.MQTTSubscribe{PacketID: packet.PacketID, SubscriptionID: id, Subscriptions: packet.Subscriptions}, false)
	}
	unsubscribe := command.MQTTUnsubscribe{PacketID: packet.PacketID}
	for _, entry := range packet.Subscriptions {
		unsubscribe.Filters = append(unsubscribe.Filters, entry.Filter)
	}
	return c.request(unsubscribe, false)
}

func (c *codec) disconnect(body []byte) error {
	packet, wrong := mqtt.ParseDisconnect(body, c.version)
	if wrong != nil {
		return refuse(wrong)
	}
	expiry := packet.Properties.Number(mqtt.SessionExpiry, c.expirySeconds)
	if c.expirySeconds == 0 && expiry != 0 {
		return refuse(mqtt.Errorf(mqtt.ProtocolError, "a session that was to end with its connection cannot be given an expiry"))
	}
	goodbye := command.MQTTDisconnect{KeepWill: packet.Reason != mqtt.Success, ExpirySeconds: c.grantExpiry(expiry)}
	if err := c.request(goodbye, true); err != nil {
		return err
	}
	return transport.ErrClientClosed
}

func tooLarge(h mqtt.Header) *mqtt.Error {
	return mqtt.Errorf(mqtt.PacketTooLarge, "a %s may have %d bytes besides a payload, and this one has more", h.Type, maxControlBytes)
}
