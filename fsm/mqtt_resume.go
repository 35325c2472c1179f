package fsm

import (
	"cmp"
	"iter"
	"regexp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/routing"
)

// Knowing a client id, or having a token under a user's name, must not open that user's topics.

// maxCheckedMessages bounds what is read when a user resumes another's session.
const maxCheckedMessages = 1000

// allowResume checks a user against a session, which is nil for queues that came from RabbitMQ.
func (conn *connection) allowResume(s *mqttSession, queues []*queueState) *amqp.Error {
	isSameUser := s != nil && s.User == conn.Peer.User && s.Outside == (conn.user == nil)
	if isSameUser && !s.Outside {
		return nil
	}
	if err := conn.allowSubscriptions(queues); err != nil || isSameUser {
		return err
	}
	return conn.allowHeldMessages(s, queues)
}

func (conn *connection) allowSubscriptions(queues []*queueState) *amqp.Error {
	v := conn.vhost
	for _, q := range queues {
		for _, b := range v.bindings.to(q.Name, false) {
			if err := conn.allow(read, "exchange", b.Source); err != nil {
				return err
			}
			key := []byte(b.RoutingKey)
			if filter := subscribedFilter(b.RoutingKey, b.Arguments); filter != "" {
				key = mqtt.AppendKey(nil, filter) // the binding has only the start of a long one
			}
			if err := conn.allowKey(conn.allowedKeys(read, v.exchanges.get(b.Source)), read, b.Source, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// allowHeldMessages is needed because messages outlast the subscription that brought them.
func (conn *connection) allowHeldMessages(s *mqttSession, queues []*queueState) *amqp.Error {
	if conn.allow(read, "exchange", mqtt.Exchange) == nil && conn.readsEveryTopic() {
		return nil
	}
	checked := 0
	for message := range messagesOf(s, queues) {
		switch {
		case checked < maxCheckedMessages:
		case s == nil:
			return nil // no other user has had them here, and a device must not be locked out of its backlog
		default:
			return amqp.ChannelError(amqp.AccessRefused, "user '%s' may not read every topic, and the session of user '%s' holds more messages than can be checked (%d)",
				conn.Peer.User, s.User, maxCheckedMessages)
		}
		checked++
		if err := conn.allowMessage(message, queues); err != nil {
			return err
		}
	}
	return nil
}

// allowMessage passes one whose topic the user may read, or that a checked subscription would bring.
func (conn *connection) allowMessage(message command.Message, queues []*queueState) *amqp.Error {
	m, x := conn.vhost.machine, conn.vhost.exchanges.get(mqtt.Exchange)
	m.charge(workPerDeadLetter)
	stored, ok := m.readMessage(message)
	if !ok {
		return malformed(m.fault)
	}
	keys, headers := stored.keys(), stored.properties.Headers
	key := keys[0]
	if topic := mqtt.ExactTopic(key, headers); topic != nil {
		key = mqtt.AppendKey(nil, topic)
	}
	refusal := cmp.Or(conn.allow(read, "exchange", x.Name), conn.allowKey(conn.allowedKeys(read, x), read, x.Name, key))
	if refusal == nil {
		return nil
	}
	reached := x.index.Match(&routing.Message{Keys: keys, Headers: headers}, nil)
	if slices.ContainsFunc(reached, func(d *destination) bool { return slices.Contains(queues, d.queue) }) {
		return nil
	}
	// The topic itself is not for this user to see.
	return amqp.ChannelError(amqp.AccessRefused, "the session holds a message whose topic user '%s' may not read", conn.Peer.User)
}

// messagesOf yields all that a session could yet deliver. A shared
// subscription's queue is left out, since its one filter has been checked.
func messagesOf(s *mqttSession, queues []*queueState) iter.Seq[command.Message] {
	return func(yield func(command.Message) bool) {
		if s != nil && !s.eachOutstanding(yield) {
			return
		}
		for _, q := range queues {
			isShared := q.MQTT != nil && q.MQTT.isShared()
			if !isShared && !q.eachWaiting(yield) {
				return
			}
		}
	}
}

func (s *mqttSession) eachOutstanding(yield func(command.Message) bool) (finished bool) {
	for i := range s.InFlight {
		if f := &s.InFlight[i]; !f.Released && !yield(f.Item.Message) {
			return false
		}
	}
	if s.owner == nil {
		return true
	}
	for e := range s.owner.unwritten.All() {
		if !yield(e.Delivery.item.Message) {
			return false
		}
	}
	return true
}

func (q *queueState) eachWaiting(yield func(command.Message) bool) (finished bool) {
	for item := range q.ready.From(0) {
		if !yield(item.Message) {
			return false
		}
	}
	if q.features == nil {
		return true
	}
	for item := range q.features.retrying.All() {
		if !yield(item.Message) {
			return false
		}
	}
	return true
}

func (conn *connection) readsEveryTopic() bool {
	return slices.ContainsFunc(conn.allowedKeys(read, conn.vhost.exchanges.get(mqtt.Exchange)), coversAll)
}

// coversAll knows the two usual ways to write a pattern that matches everything.
func coversAll(p pattern) bool {
	if len(p.conditions) != 1 {
		return p.matchesAll()
	}
	only := p.conditions[0]
	plain, isPlain := only.Matcher.(*regexp.Regexp)
	return isPlain && only.wanted && plain.String() == "^.*$"
}

// allowMQTTQueue keeps other protocols from being a way round topic
// permissions: every device's user has to have read on these queues.
func (ch *channel) allowMQTTQueue(q *queueState) *amqp.Error {
	conn := ch.connection
	if ch.mqtt != nil || conn.readsEveryTopic() {
		return nil
	}
	return amqp.ChannelError(amqp.AccessRefused, "read access to %s refused for user '%s', who may not read every topic", q.describe(), conn.Peer.User)
}
