package fsm

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

// mqttMessage is an MQTT client's message on its way in.
type mqttMessage struct {
	envelope   command.Envelope
	properties amqp.Properties
	extent     command.Extent
	publisher  *mqttSession
	packetID   uint16 // with QoS 2
	qos        uint8
	retain     bool
	refused    bool
}

func (p *mqttMessage) readFlags() {
	p.qos, p.retain = mqtt.QoSOf(&p.properties), mqtt.RetainOf(&p.properties)
}

func (p *mqttMessage) topic() string {
	return string(mqtt.AppendTopic(nil, p.envelope.RoutingKey, p.properties.Headers))
}

// admitMessage reads a stored envelope, and checks that the channel may publish it.
func (m *Machine) admitMessage(ch *channel, p *mqttMessage, stored []byte) *amqp.Error {
	if err := p.envelope.Parse(stored); err != nil {
		return malformed(err)
	}
	if err := p.properties.Parse(p.envelope.Properties); err != nil {
		return malformed(err)
	}
	if string(p.envelope.Exchange) != mqtt.Exchange {
		return amqp.ConnectionError(amqp.CommandInvalid, "an MQTT client publishes only to %s", mqtt.Exchange)
	}
	p.readFlags()
	x, err := m.publishTarget(ch, &p.envelope)
	if err != nil {
		return err
	}
	if topic := mqtt.ExactTopic(p.envelope.RoutingKey, p.properties.Headers); len(topic) > amqp.MaxShortString {
		return ch.connection.allowKey(ch.target.keys, write, x.Name, mqtt.AppendKey(nil, topic)) // the envelope has only its start
	}
	return nil
}

// publishMQTT is publish for a channel that has an MQTT session.
func (m *Machine) publishMQTT(ch *channel, stored []byte, at command.Extent) *amqp.Error {
	s := ch.mqtt
	p, index := &m.mqttMessage, &s.vhost.mqtt.index
	*p = mqttMessage{extent: at, publisher: s, packetID: s.Announced}
	if err := m.admitMessage(ch, p, stored); err != nil {
		return err
	}
	if _, isRepeat := slices.BinarySearch(s.Received, p.packetID); isRepeat {
		ch.Staged, ch.StagedBytes, s.Announced = nil, 0, 0
		m.confirm(ch)
		return nil
	}
	index.begin(p)
	err := m.publish(ch, 0, stored, at)
	index.end()
	if p.refused {
		err = ch.afterRefusal()
	}
	*p = mqttMessage{}
	return err
}

// distributeMQTT ends a publish that has been routed.
func (m *Machine) distributeMQTT(ch *channel, x *exchange, a *arrival, queues []*queueState) {
	p, s := &m.mqttMessage, ch.mqtt
	s.Announced = 0 // only now, as a publish that must wait is run again
	unroutable := m.unroutable(queues)
	a.refusable = p.qos > 0
	var topic string
	if p.retain {
		topic = p.topic()
	}
	taken := false
	switch {
	case p.retain && !s.vhost.mqtt.canRetain(topic, a), p.qos == 2 && !m.allHaveRoom(queues, a):
		m.dropFromExchange(x, command.DropRefused, 1)
	case p.retain && unroutable: // it is kept, so it is no drop
		taken = true
		if s.vhost.Tracing {
			m.copyToFirehose(traceCopy{vhost: s.vhost, channel: ch, message: a.Message})
		}
		m.tapMQTTPublish(s, a, nil, "retained")
	default:
		taken = m.distribute(ch, x, a, false, queues)
	}
	if p.retain && (taken || p.qos == 0 && s.vhost.mqtt.canRetain(topic, a)) {
		m.storeRetained(s.vhost.mqtt, topic, p.qos, a)
	}
	switch {
	case p.qos == 0:
	case !taken:
		m.refuse(ch)
		p.refused = true
	default:
		if p.packetID != 0 {
			i, _ := slices.BinarySearch(s.Received, p.packetID)
			s.Received = slices.Insert(s.Received, i, p.packetID)
		}
		if unroutable {
			m.emitReply(ch.at, command.Answer, command.Reply{Op: command.OpPublish}) // about the next confirm
		}
		m.confirm(ch)
	}
}

// tapMQTTPublish is tapPublish for a message that does not pass through distribute.
func (m *Machine) tapMQTTPublish(s *mqttSession, a *arrival, queues []*queueState, note string) {
	if m.isTapped() {
		event := routedEvent(command.StepPublish, a.Message, queues)
		event.User, event.Note = s.User, note
		m.tap(s.vhost, event)
	}
}

// allHaveRoom lets a message with QoS 2 reach all of its queues or none, since
// its publisher may send it again after a refusal.
func (m *Machine) allHaveRoom(queues []*queueState, a *arrival) bool {
	a.hasRoom = m.fullHolder() == nil && !slices.ContainsFunc(queues, func(q *queueState) bool { return m.turnsAway(q, a) })
	return a.hasRoom
}

// releaseReceived takes a PUBREL, after which its identifier means a new message.
func (s *mqttSession) releaseReceived(id uint16) mqtt.Ack {
	i, found := slices.BinarySearch(s.Received, id)
	if !found {
		return mqtt.Ack{Type: mqtt.PUBCOMP, PacketID: id, Reason: mqtt.PacketIDNotFound}
	}
	s.Received = slices.Delete(s.Received, i, i+1)
	return mqtt.Ack{Type: mqtt.PUBCOMP, PacketID: id}
}

const clientIDVariable = "{client_id}"

// clientKeys is a topic permission with one client's id filled in.
type clientKeys struct {
	from     *topicPermission
	patterns patterns
}

// keysOfClient is allowedKeys for a stored user's connection that has a client id.
func (conn *connection) keysOfClient(need command.Access, x *exchange) []pattern {
	p := conn.vhost.topicPermissions.get(pairKey(conn.user.Name, x.Name))
	if p == nil {
		return anyKey
	}
	texts := [none]string{write: p.Write, read: p.Read}
	if !strings.Contains(texts[need], clientIDVariable) {
		return p.patterns[need : need+1]
	}
	// With such an id, the client's own topic would be a filter for everyone's.
	if strings.ContainsAny(conn.Peer.ClientID, "+#*") {
		return nil
	}
	if conn.clientKeys == nil || conn.clientKeys.from != p {
		variables := strings.NewReplacer(
			"{username}", regexp.QuoteMeta(p.User), "{vhost}", regexp.QuoteMeta(p.VHost), clientIDVariable, regexp.QuoteMeta(conn.Peer.ClientID))
		compiled, err := compilePatterns([none]string{write: variables.Replace(p.Write), read: variables.Replace(p.Read)})
		if err != nil {
			return nil
		}
		conn.clientKeys = &clientKeys{p, compiled}
	}
	return conn.clientKeys.patterns[need : need+1]
}
