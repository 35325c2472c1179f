package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// hangUpOneIn makes a client with a lasting session leave in the middle of an exchange of packets.
const hangUpOneIn = 30

var errHungUp = errors.New("the client hung up")

// mqttAtLeastOnce publishes with QoS 1, and sends nothing again. The key is the topic.
func (e Env) mqttAtLeastOnce(p publisher, retain bool) func(context.Context) {
	return e.clientOf(lab.MQTT, func(ctx context.Context, s *socket) error {
		c, err := connectMQTT(s, mqtt.Connect{CleanStart: true})
		if err != nil {
			return err
		}
		return p.keepSending(ctx, c.journal, c.senderAtQoS1(p, retain))
	})
}

func (c *mqttClient) senderAtQoS1(p publisher, retain bool) sender {
	return func(op history.Op, m amqp.Publishing) (func() error, error) {
		id := uint16(1 + op.Message.Number%requestID)
		await := func() error {
			var answer mqttclient.Packet
			if err := c.packets.Expect(mqtt.PUBACK, &answer); err != nil {
				return err
			}
			if answer.Ack.PacketID != id || answer.Ack.Reason.Failed() {
				return unwantedPacket(&answer)
			}
			return nil
		}
		return await, c.publish(mqtt.Publish{Topic: []byte(p.keyOf(op)), QoS: 1, Retain: retain, PacketID: id}, payloadOf(m))
	}
}

// exactSession is a publisher's side of a lasting session with QoS 2. Each
// connection completes what the one before it has left unfinished.
type exactSession struct {
	publisher
	clientID string
	flights  []*flight // oldest first
	failure  error     // of the present connection
}

// flight is a message from its PUBLISH to its PUBCOMP.
type flight struct {
	op       history.Op
	packet   mqtt.Publish
	payload  []byte
	received bool // its PUBREC has come
}

// mqttExactlyOnce publishes with QoS 2. The key is the topic.
func (e Env) mqttExactlyOnce(p publisher) func(context.Context) {
	session := &exactSession{publisher: p, clientID: fmt.Sprint("publisher-", lastChannel.Add(1))}
	return e.clientOf(lab.MQTT, func(ctx context.Context, s *socket) error {
		c, err := connectMQTT(s, mqtt.Connect{ClientID: session.clientID})
		if err == nil {
			err = session.resume(c)
		}
		if err != nil {
			return err
		}
		return p.keepSending(ctx, c.journal, func(op history.Op, m amqp.Publishing) (func() error, error) { return session.send(c, op, m) })
	})
}

// resume records a message a second time if it is confirmed only now. The history has it as in doubt.
func (s *exactSession) resume(c *mqttClient) (err error) {
	s.failure = nil
	var inDoubt []*flight
	for _, f := range s.flights {
		if f.received {
			err = errors.Join(err, c.acknowledge(mqtt.PUBREL, f.packet.PacketID))
			continue
		}
		f.packet.Dup = true
		err = errors.Join(err, c.publish(f.packet, f.payload))
		inDoubt = append(inDoubt, f)
	}
	if err == nil {
		err = s.complete(c)
	}
	for _, f := range inDoubt {
		if f.received {
			_ = c.finish(nil, f.op)
		}
	}
	return err
}

// send uses the lowest identifiers again in every burst, so the broker must have forgotten them.
func (s *exactSession) send(c *mqttClient, op history.Op, m amqp.Publishing) (func() error, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	f := &flight{op: op, payload: payloadOf(m), packet: mqtt.Publish{Topic: []byte(s.key), QoS: 2, PacketID: uint16(len(s.flights) + 1)}}
	s.flights = append(s.flights, f)
	await := func() error {
		if s.failure == nil {
			s.failure = s.complete(c)
		}
		if f.received {
			return nil
		}
		return s.failure
	}
	return await, c.publish(f.packet, f.payload)
}

// complete answers the broker until no message is in flight.
func (s *exactSession) complete(c *mqttClient) error {
	for len(s.flights) > 0 {
		var p mqttclient.Packet
		if err := c.packets.Next(&p); err != nil {
			return err
		}
		i := slices.IndexFunc(s.flights, func(f *flight) bool { return f.packet.PacketID == p.Ack.PacketID })
		switch {
		case rand.N(hangUpOneIn) == 0:
			return errHungUp
		case i >= 0 && p.Type == mqtt.PUBREC && !p.Ack.Reason.Failed():
			s.flights[i].received = true
			if err := c.acknowledge(mqtt.PUBREL, p.Ack.PacketID); err != nil {
				return err
			}
		case i >= 0 && p.Type == mqtt.PUBCOMP:
			s.flights = slices.Delete(s.flights, i, i+1)
		default:
			return unwantedPacket(&p)
		}
	}
	return nil
}
