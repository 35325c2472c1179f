package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	sessionSeconds = 100 * 365 * 24 * 3600 // outlasts any jump of a clock

	// requestID is above the packet identifiers of a burst.
	requestID = 1000
)

type mqttClient struct {
	*journal
	packets *mqttclient.Conn
}

// connectMQTT logs in with either version. A client with an id and without CleanStart has a lasting session.
func connectMQTT(s *socket, connect mqtt.Connect) (*mqttClient, error) {
	connect.Version = []mqtt.Version{mqtt.V311, mqtt.V5}[rand.N(2)]
	connect.User, connect.Password = []byte(lab.User), []byte(lab.Password)
	if !connect.CleanStart {
		connect.Properties = connect.Properties.AppendNumber(mqtt.SessionExpiry, sessionSeconds)
	}
	c := &mqttClient{s.newJournal(), mqttclient.New(s.conn, connect.Version)}
	err := c.packets.Connect(&connect)
	s.progress()
	return c, err
}

// payloadOf leads with the message's id, as MQTT 3.1.1 has no properties.
func payloadOf(m amqp.Publishing) []byte { return append([]byte(m.MessageId+" "), m.Body...) }

func deliveryOf(p *mqttclient.Packet) amqp.Delivery {
	id, body, _ := bytes.Cut(p.Payload, []byte(" "))
	return amqp.Delivery{MessageId: string(id), Body: body}
}

func (c *mqttClient) publish(p mqtt.Publish, payload []byte) error {
	p.PayloadBytes = len(payload)
	return c.packets.Send(append(p.Append(nil, c.packets.Version), payload...))
}

func (c *mqttClient) acknowledge(t mqtt.Type, id uint16) error {
	return c.packets.Send(mqtt.Ack{Type: t, PacketID: id}.Append(nil, c.packets.Version))
}

func (c *mqttClient) subscribe(filter string, qos uint8, handle func(*mqttclient.Packet) error) error {
	return c.request(mqtt.SUBSCRIBE, mqtt.Subscription{Filter: filter, Options: mqtt.Options(qos)}, handle)
}

// sync returns once all that the client has sent is committed. It has the broker answer a request that changes nothing.
func (c *mqttClient) sync(handle func(*mqttclient.Packet) error) error {
	return c.request(mqtt.UNSUBSCRIBE, mqtt.Subscription{Filter: "nothing"}, handle)
}

// request passes the packets that come before its answer to handle.
func (c *mqttClient) request(t mqtt.Type, s mqtt.Subscription, handle func(*mqttclient.Packet) error) error {
	err := c.packets.Send(mqtt.Subscribe{Type: t, PacketID: requestID, Subscriptions: []mqtt.Subscription{s}}.Append(nil, c.packets.Version))
	for err == nil {
		var p mqttclient.Packet
		if err := c.packets.Next(&p); err != nil {
			return err
		}
		if p.Type == mqtt.SUBACK && p.Suback.Reasons[0].Failed() {
			return fmt.Errorf("the subscription to %s is refused", s.Filter)
		}
		if p.Type == mqtt.SUBACK || p.Type == mqtt.UNSUBACK {
			return nil
		}
		err = handle(&p)
	}
	return err
}

func unwantedPacket(p *mqttclient.Packet) error {
	return fmt.Errorf("the broker sent %s, with the reason 0x%02X", p.Type, max(p.Disconnect.Reason, p.Ack.Reason))
}
