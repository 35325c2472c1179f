package fsm

import (
	"cmp"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

// The limits of MQTT's state in one vhost.
const (
	maxMQTTSessions       = 1_000_000
	maxRetained           = 1_000_000
	maxRetainedTopicBytes = 256 << 20
)

// mqttState is what a vhost holds for MQTT, from its first MQTT client on.
//
// A session's messages wait in ordinary queues, and its subscriptions are
// bindings to them. So policies, quotas, lists and federation cover them.
type mqttState struct {
	mqttRecord
	vhost     *vhost
	sessions  catalog[*mqttSession]
	images    imageTree[string, mqttSessionRecord] // of the sessions
	connected int
	index     mqttIndex

	retained           *btree.BTreeG[*retained] // by topic
	expiring           *btree.BTreeG[*retained] // by deadline
	retainedBytes      int64
	retainedTopicBytes int
}

type mqttRecord struct {
	ID             uint64 // of the timer for retained messages
	Due            command.Millis
	LastRetained   uint64
	WillsPublished uint64
}

// mqttTimer is the owner of one of MQTT's timers.
type mqttTimer interface{ wake(m *Machine) }

func (m *Machine) useMQTT(v *vhost) *mqttState {
	if v.mqtt == nil {
		v.addMQTT(mqttRecord{ID: m.newID()})
	}
	return v.mqtt
}

// addMQTT puts the index of subscriptions in front of the exchange's own.
func (v *vhost) addMQTT(record mqttRecord) {
	v.HasMQTT = true
	v.mqtt = &mqttState{mqttRecord: record, vhost: v, retained: btree.NewG(treeDegree, byTopic), expiring: btree.NewG(treeDegree, byDeadline)}
	v.mqtt.images = newImageTree[string, mqttSessionRecord](cmp.Less)
	x := v.exchanges.get(mqtt.Exchange)
	v.mqtt.index = newMQTTIndex(v.mqtt, x.index)
	x.index = &v.mqtt.index
}

// dropMQTT is for a vhost that is being deleted, and has no connection left.
func (m *Machine) dropMQTT(v *vhost) {
	if v.mqtt == nil {
		return
	}
	for v.sessionCount() > 0 {
		m.dropSession(v.mqtt.sessions.first())
	}
	m.timers.clear(v.mqtt.ID, &v.mqtt.Due)
	m.dropFromVHost(v, command.DropDeleted, v.mqtt.retained.Len())
}

// dropSession leaves the session's queues to the deletion of their vhost.
func (m *Machine) dropSession(s *mqttSession) {
	m.charge(workPerSession)
	m.timers.clear(s.ID, &s.Due)
	m.dropFromVHost(s.vhost, command.DropDeleted, s.heldMessages())
	s.vhost.mqtt.sessions.remove(s.ClientID)
	m.forgetImage(s)
}

func (v *vhost) sessionCount() int {
	if v.mqtt == nil {
		return 0
	}
	return v.mqtt.sessions.len()
}

// applyMQTT runs one of the commands that an MQTT client's channel sends.
func (m *Machine) applyMQTT(r request, ch *channel, c command.Command) {
	var reply command.Reply
	var err *amqp.Error
	if connect, ok := c.(command.MQTTConnect); ok {
		reply, err = m.connectMQTT(ch, connect)
	} else if ch.mqtt == nil {
		err = noMQTTSession()
	}
	if err != nil {
		m.failConnection(ch.connection, ch.Channel, r.op, err)
		return
	}
	switch s := ch.mqtt; c := c.(type) {
	case command.MQTTDisconnect:
		s.ExpirySeconds = c.ExpirySeconds
		if !c.KeepWill {
			s.Will = nil
		}
	case command.MQTTSubscribe:
		reply.MQTT = m.subscribeAll(s, c)
	case command.MQTTUnsubscribe:
		reply.MQTT = m.unsubscribeAll(s, c)
	case command.MQTTExactlyOnce:
		s.Announced = c.PacketID
	case command.MQTTAcknowledge:
		reply.MQTT = m.acknowledge(s, c)
	}
	m.answer(r, reply)
	m.resend(ch.mqtt)
	m.resume(ch)
}

func noMQTTSession() *amqp.Error {
	return amqp.ConnectionError(amqp.CommandInvalid, "the channel has no MQTT session")
}
