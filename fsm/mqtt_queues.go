package fsm

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/queue"
)

// A queue that feeds only QoS 0 drops its oldest messages past these, unless a policy sets other limits.
const (
	maxQoS0Messages = 100_000
	maxQoS0Bytes    = 64 << 20
)

// mqttQueue says whose a queue is. It is replaced on each change, so snapshots share it.
type mqttQueue struct {
	ClientID string `cbor:",omitzero"` // empty for that of a shared subscription
	Members  int    `cbor:",omitzero"` // of a shared subscription
	Reliable int    `cbor:",omitzero"` // members with QoS 1 or 2, or 1 for a session's queue of those
}

func (r *mqttQueue) isShared() bool { return r.ClientID == "" }

// limit bounds what a slow or absent subscriber with QoS 0 can cost.
func (r *mqttQueue) limit(s *queue.Settings) {
	if r.Reliable > 0 {
		return
	}
	if s.MaxLength == queue.Unlimited {
		s.MaxLength = maxQoS0Messages
	}
	if s.MaxLengthBytes == queue.Unlimited {
		s.MaxLengthBytes = maxQoS0Bytes
	}
}

// sessionQueueName is RabbitMQ's, where the second queue has only QoS 1 to hold.
func sessionQueueName(clientID string, qos uint8) string {
	if qos == 0 {
		return command.MQTTQueuePrefix + clientID + "qos0"
	}
	return command.MQTTQueuePrefix + clientID + "qos1"
}

// sharedQueueName is no session's, since a client id cannot start with $share/.
func sharedQueueName(sharedFilter string) string {
	name := command.MQTTQueuePrefix + sharedFilter
	if len(name) <= amqp.MaxShortString && !strings.ContainsFunc(name, unicode.IsControl) {
		return name
	}
	digest := sha256.Sum256([]byte(sharedFilter))
	return command.MQTTQueuePrefix + mqtt.SharePrefix + hex.EncodeToString(digest[:])
}

// queuesNamedFor lists the queues that are a client's, or can become so.
func (v *vhost) queuesNamedFor(clientID string) (queues []*queueState) {
	for qos := range uint8(2) {
		q := v.queue(sessionQueueName(clientID, qos))
		if q != nil && (q.MQTT != nil && q.MQTT.ClientID == clientID || q.canBecomeMQTT()) {
			queues = append(queues, q)
		}
	}
	return queues
}

func (q *queueState) canBecomeMQTT() bool {
	return q.MQTT == nil && q.Durable && !q.Exclusive && !q.AutoDelete && !q.isStream() && len(q.consumers) == 0
}

// inheritQueues gives a new session the queues that were brought over from RabbitMQ, where they are the session.
func (m *Machine) inheritQueues(s *mqttSession, cleanStart bool) (inherited bool) {
	for _, q := range s.vhost.queuesNamedFor(s.ClientID) {
		if cleanStart {
			m.removeTemporary(q)
			continue
		}
		role := mqttQueue{ClientID: s.ClientID}
		if q.Name != sessionQueueName(s.ClientID, 0) {
			role.Reliable = 1
		}
		m.adoptQueue(q, role)
		inherited = true
	}
	return inherited
}

// adoptQueue makes a queue MQTT's, and its bindings subscriptions.
func (m *Machine) adoptQueue(q *queueState, role mqttQueue) {
	v := q.vhost
	var old, converted []*binding
	for _, b := range v.bindings.to(q.Name, false) {
		if b.Source == mqtt.Exchange {
			old, converted = append(old, b), append(converted, asSubscription(b, uint8(role.Reliable)))
		}
	}
	m.charge(workPerSubscription * len(old))
	m.unbindNow(v, old)
	m.setRole(q, role)
	for _, b := range converted {
		if v.bindings.get(b) == nil {
			m.addBinding(b, v.exchanges.get(mqtt.Exchange), &q.destination)
		}
	}
}

func (m *Machine) setRole(q *queueState, role mqttQueue) {
	q.touch()
	q.MQTT = &role
	m.reconfigure(q)
}

// useMQTTQueue finds or makes a queue for a subscription, with the permissions that RabbitMQ asks for.
func (m *Machine) useMQTTQueue(s *mqttSession, name string, role mqttQueue) (*queueState, *amqp.Error) {
	ch := s.owner
	for _, need := range []command.Access{configure, write, read} {
		if err := ch.connection.allow(need, "queue", name); err != nil {
			return nil, err
		}
	}
	q := s.vhost.queue(name)
	switch {
	case q == nil:
		return m.createMQTTQueue(s, name, role)
	case q.canBecomeMQTT():
		m.adoptQueue(q, role)
	case q.MQTT == nil || q.MQTT.ClientID != role.ClientID:
		return nil, locked(q)
	}
	return q, nil
}

func (m *Machine) createMQTTQueue(s *mqttSession, name string, role mqttQueue) (*queueState, *amqp.Error) {
	declared := command.Queue{Name: name, Durable: true, Exclusive: s.ExpirySeconds == 0 && !role.isShared()}
	if err := m.admitQueue(s.owner, command.DeclareQueue{Queue: declared}); err != nil {
		return nil, err
	}
	record := queueRecord{Queue: declared, ID: m.newID(), Type: command.Classic, LastUsed: m.state.Now, MQTT: &role}
	if declared.Exclusive {
		record.Owner = s.Connection
	}
	m.state.Churn.QueuesDeclared++
	m.state.Churn.QueuesCreated++
	return m.addQueue(s.vhost, record), nil
}

// consumeMQTT has the session's channel consume from a queue, unless it does.
func (m *Machine) consumeMQTT(s *mqttSession, q *queueState) *amqp.Error {
	if s.owner.consumers[q.Name] != nil {
		return nil
	}
	noAck := !q.MQTT.isShared() && q.MQTT.Reliable == 0
	return m.consume(s.owner, command.Consume{Queue: q.Name, Tag: q.Name, NoAck: noAck})
}
