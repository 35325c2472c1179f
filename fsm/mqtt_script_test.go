package fsm

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/wire"
)

// scriptPeer makes a connection that first appears with "client=ID" an MQTT client's.
func scriptPeer(f fields) command.Peer {
	peer := command.Peer{User: f.take("as", "guest"), VHost: "/", ClientID: f.take("client", ""), Protocol: f.take("protocol", "")}
	if peer.ClientID != "" {
		peer.Protocol = command.MQTTProtocol
	}
	return peer
}

func mqttEnvelope(p mqtt.Publish, body string) *command.Envelope {
	key, properties := new(mqtt.Storer).Store(&p, func() time.Time { return time.UnixMilli(startOfTime) })
	return &command.Envelope{Exchange: []byte(mqtt.Exchange), RoutingKey: key, Properties: properties, Body: []byte(body)}
}

func stageWill(b *command.Buffer, channel command.ChannelID, e *command.Envelope) {
	b.Stage(channel, append(wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(nil, e.Exchange), e.RoutingKey), e.Properties), e.Body...))
}

func (s *script) encodeMQTT(b *command.Buffer, channel command.ChannelID, name string, f fields) {
	p := mqtt.Publish{Topic: []byte(f.take("topic", "")), QoS: uint8(f.number("qos")), Retain: f.take("retain", "") != ""}
	if seconds := f.number("expires"); seconds > 0 {
		p.Properties = p.Properties.AppendNumber(mqtt.MessageExpiry, uint32(seconds))
	}
	switch name {
	case "mqtt-connect":
		if will := f.take("will", ""); will != "" {
			stageWill(b, channel, mqttEnvelope(p, will))
		}
		f["ReceiveMaximum"] = f.take("ReceiveMaximum", "10")
		b.Add(channel, s.build("MQTTConnect", f))
	case "mqtt-subscribe":
		c := command.MQTTSubscribe{SubscriptionID: uint32(f.number("id"))}
		for filter := range strings.SplitSeq(f["filter"], ",") {
			c.Subscriptions = append(c.Subscriptions, mqtt.Subscription{Filter: filter, Options: mqtt.Options(p.QoS)})
		}
		b.Add(channel, c)
	case "mqtt-publish":
		for body := range strings.SplitSeq(f["body"], ",") {
			if p.QoS == 2 {
				b.AddNoWait(channel, command.MQTTExactlyOnce{PacketID: uint16(f.number("id"))})
			}
			b.Publish(channel, 0, mqttEnvelope(p, body))
		}
	default:
		for t := mqtt.PUBACK; t <= mqtt.PUBCOMP; t++ {
			if id, err := strconv.Atoi(f[t.String()]); err == nil {
				b.Add(channel, command.MQTTAcknowledge{Type: t, PacketIDs: []uint16{uint16(id)}})
			}
		}
	}
}

func (s *script) showMQTT(e command.Effect) string {
	envelope, d := s.load(e.Message, nil), command.ParseMQTTDelivery(e.Name)
	var p amqp.Properties
	if err := p.Parse(envelope.Properties); err != nil {
		s.t.Fatal(err)
	}
	text := fmt.Sprintf("PUBLISH %s body=%s qos=%d", mqtt.AppendTopic(nil, envelope.RoutingKey, p.Headers), envelope.Body, d.QoS)
	add := func(applies bool, what ...any) {
		if applies {
			text += " " + fmt.Sprint(what...)
		}
	}
	add(d.PacketID != 0, "id=", d.PacketID)
	add(d.Retain, "retain")
	add(e.Redelivered, "dup")
	add(d.ExpirySeconds != 0, "expires=", d.ExpirySeconds)
	add(d.SubscriptionIDs != nil, "subscriptions=", d.SubscriptionIDs)
	return text
}

func showMQTTReply(reply *command.Reply) (text string) {
	if reply.MQTT == nil {
		return ""
	}
	if reply.Existed {
		text = " present"
	}
	for _, ack := range reply.MQTT.Acks {
		text += fmt.Sprintf(" %s=%d", ack.Type, ack.PacketID)
	}
	for _, reason := range reply.MQTT.Suback.Reasons {
		text += fmt.Sprintf(" 0x%02X", reason)
	}
	return text
}
