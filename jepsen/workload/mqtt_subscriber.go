package workload

import (
	"context"
	"math/rand/v2"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// subscriber has a lasting session, whose client id is its one topic. It subscribes only once, and one goroutine uses it at a time.
type subscriber struct {
	Env
	topic string
	qos   uint8

	// unreleased are the packet identifiers of QoS 2 between their PUBLISH and their PUBREL.
	unreleased map[uint16]bool
}

func (e Env) newSubscriber(topic string, qos uint8) *subscriber {
	return &subscriber{Env: e, topic: topic, qos: qos, unreleased: map[uint16]bool{}}
}

// queue is the broker's name for that of the session, with either QoS.
func (s *subscriber) queue() string { return "mqtt-subscription-" + s.topic + "qos1" }

func (s *subscriber) setUp(*amqp.Channel) error {
	return s.withSocket(lab.MQTT, func(socket *socket) error {
		c, err := connectMQTT(socket, mqtt.Connect{ClientID: s.topic})
		if err != nil {
			return err
		}
		return c.subscribe(s.topic, s.qos, unwantedPacket)
	})
}

func (s *subscriber) run(ctx context.Context, socket *socket) error {
	return s.read(socket, true, func() bool { return socket.pause(ctx, 2*burstPause) })
}

func (s *subscriber) drain(ctx context.Context) error {
	err := s.withSocket(lab.MQTT, func(socket *socket) error {
		return s.read(socket, false, func() bool { return ctx.Err() == nil && s.expectGone(s.queue())(ctx) != nil })
	})
	if err != nil {
		return err
	}
	return s.expectGone(s.queue())(ctx)
}

// read works in turns. Each takes what has arrived, and proves the acks of the turn before.
func (s *subscriber) read(socket *socket, restless bool, goOn func() bool) error {
	asked := socket.now()
	c, err := connectMQTT(socket, mqtt.Connect{ClientID: s.topic})
	var acks []history.Op
	for more := err == nil; more; more = err == nil && goOn() {
		sent := acks
		acks = nil
		err = c.finish(c.sync(func(p *mqttclient.Packet) error {
			if restless && rand.N(4*hangUpOneIn) == 0 {
				return errHungUp
			}
			if s.isNews(p) {
				op := c.begin(history.Deliver, s.queue())
				op.Start = asked
				acks = append(acks, s.take(c, op, p))
			}
			return s.answer(c, p)
		}), sent...)
	}
	_ = c.finish(errHungUp, acks...)
	return err
}

// isNews tells whether a client library would pass the packet to its application.
func (s *subscriber) isNews(p *mqttclient.Packet) bool {
	return p.Type == mqtt.PUBLISH && !s.unreleased[p.Publish.PacketID]
}

// take records a delivery, and begins its ack. With QoS 2 no repeat is allowed, so none counts as marked.
func (s *subscriber) take(c *mqttClient, op history.Op, p *mqttclient.Packet) (ack history.Op) {
	d := deliveryOf(p)
	d.Redelivered = p.Publish.Dup && s.qos == 1
	identify(&op, d)
	_ = c.finish(nil, op)
	ack = c.begin(history.Ack, s.queue())
	ack.Message = op.Message
	return ack
}

func (s *subscriber) answer(c *mqttClient, p *mqttclient.Packet) error {
	switch {
	case p.Type == mqtt.PUBLISH && p.Publish.QoS == 1:
		return c.acknowledge(mqtt.PUBACK, p.Publish.PacketID)
	case p.Type == mqtt.PUBLISH && p.Publish.QoS == 2:
		s.unreleased[p.Publish.PacketID] = true
		return c.acknowledge(mqtt.PUBREC, p.Publish.PacketID)
	case p.Type == mqtt.PUBREL:
		delete(s.unreleased, p.Ack.PacketID)
		return c.acknowledge(mqtt.PUBCOMP, p.Ack.PacketID)
	default:
		return unwantedPacket(p)
	}
}
