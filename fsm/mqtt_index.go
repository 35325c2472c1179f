package fsm

import (
	"bytes"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/routing"
)

// mqttIndex is the index of mqtt.Exchange. It matches subscriptions by MQTT's
// rules, and leaves all other bindings to the exchange's own index.
type mqttIndex struct {
	bindings routing.Index[*destination]
	state    *mqttState
	size     int

	exact routing.Index[subscription] // by mqtt.AppendExactKey

	// dotted has the filters with a dot once more, by binding key. They match
	// the messages of other protocols as they do on RabbitMQ.
	dotted routing.Index[subscription]

	// What follows is scratch space.
	publishing *mqttMessage // an MQTT client's, while it is routed and placed
	matched    matchedMessage
	round      uint64
	key        []byte
	message    routing.Message
	found      []subscription
}

type subscription struct {
	mqttOptions
	queue              *queueState
	session            *mqttSession // nil if it is shared
	startsWithWildcard bool
	hasDot             bool
}

// sessionMatch sums up those of a session's subscriptions that a message matches.
type sessionMatch struct {
	round             uint64
	queue             *queueState // of the one with the highest QoS
	qos               uint8
	retainAsPublished bool
	ids               []uint32
}

// matchedMessage is the one that the sessions' matches are about.
type matchedMessage struct {
	message  command.Message
	revision uint64
	qos      uint8
	retain   bool
}

func newMQTTIndex(state *mqttState, bindings routing.Index[*destination]) mqttIndex {
	x := mqttIndex{bindings: bindings, state: state}
	x.exact, _ = routing.NewIndex[subscription](routing.Topic)
	x.dotted, _ = routing.NewIndex[subscription](routing.Topic)
	return x
}

func (x *mqttIndex) Add(key string, arguments amqp.Table, target *destination) {
	if !x.change(key, arguments, target, routing.Index[subscription].Add, 1) {
		x.bindings.Add(key, arguments, target)
	}
}

func (x *mqttIndex) Remove(key string, arguments amqp.Table, target *destination) {
	if !x.change(key, arguments, target, routing.Index[subscription].Remove, -1) {
		x.bindings.Remove(key, arguments, target)
	}
}

// change adds or removes a binding if it is a subscription, and tells whether it is.
func (x *mqttIndex) change(
	key string, arguments amqp.Table, target *destination,
	apply func(routing.Index[subscription], string, amqp.Table, subscription), sign int,
) bool {
	q := target.queue
	if q == nil || q.MQTT == nil {
		return false
	}
	filter := subscribedFilter(key, arguments)
	if filter == "" {
		return false
	}
	s := subscription{
		mqttOptions: optionsOf(arguments, 0), queue: q, session: x.state.sessions.get(q.MQTT.ClientID),
		startsWithWildcard: mqtt.StartsWithWildcard(filter), hasDot: strings.Contains(filter, "."),
	}
	apply(x.exact, string(mqtt.AppendExactKey(nil, filter)), nil, s)
	if s.hasDot && !strings.Contains(filter, "*") && len(filter) == len(key) {
		apply(x.dotted, key, nil, s)
	}
	x.size += sign
	if s.session != nil {
		s.session.subscriptions += sign
	}
	return true
}

func (x *mqttIndex) begin(message *mqttMessage) { x.publishing, x.matched = message, matchedMessage{} }
func (x *mqttIndex) end()                       { x.begin(nil) }

func (x *mqttIndex) Match(message *routing.Message, out []*destination) []*destination {
	out = x.bindings.Match(message, out)
	if x.size == 0 {
		return out
	}
	// A full queue may try the route of its oldest message in the middle of a publish.
	own := x.publishing
	if own != nil && bytes.Equal(message.Keys[0], own.envelope.RoutingKey) && bytes.Equal(message.Properties, own.envelope.Properties) {
		x.matchOwn()
	} else {
		x.match(message.Keys, message.Headers, nil)
	}
	for _, s := range x.found {
		if s.session == nil || s.session.match.queue == s.queue {
			out = append(out, &s.queue.destination)
		}
	}
	return out
}

func (x *mqttIndex) matchOwn() {
	own := x.publishing
	x.match([][]byte{own.envelope.RoutingKey}, own.properties.Headers, own.publisher)
	x.matched = matchedMessage{message: command.Message{Extent: own.extent}, qos: own.qos, retain: own.retain}
}

// match fills found, and the match of each session in it. The publisher is nil
// unless the message comes straight from an MQTT client.
func (x *mqttIndex) match(keys [][]byte, headers amqp.Table, publisher *mqttSession) {
	x.round++
	x.matched = matchedMessage{}
	clear(x.found)
	x.found = x.found[:0]
	for i, key := range keys {
		if i == 0 {
			x.matchKey(key, mqtt.ExactTopic(key, headers), publisher)
		} else {
			x.matchKey(key, nil, publisher)
		}
	}
	for _, s := range x.found {
		if s.session != nil {
			s.session.match.add(x.round, s)
		}
	}
}

func (x *mqttIndex) matchKey(key, topic []byte, publisher *mqttSession) {
	isReserved, first := bytes.HasPrefix(key, []byte("$")), len(x.found)
	if topic != nil {
		x.key = mqtt.AppendExactKey(x.key[:0], topic)
	} else {
		x.key = mqtt.AppendExactKeyOfKey(x.key[:0], key)
	}
	x.lookUp(x.exact, x.key)
	if topic == nil && publisher == nil {
		x.lookUp(x.dotted, key)
	}
	kept := slices.DeleteFunc(x.found[first:], func(s subscription) bool {
		return isReserved && s.startsWithWildcard || s.Options.Has(mqtt.NoLocal) && publisher != nil && s.session == publisher
	})
	x.found = x.found[:first+len(kept)]
}

func (x *mqttIndex) lookUp(index routing.Index[subscription], key []byte) {
	x.message.Keys = append(x.message.Keys[:0], key)
	x.found = index.Match(&x.message, x.found)
}

// add comes to the same result in any order, since that differs between replicas.
func (sum *sessionMatch) add(round uint64, s subscription) {
	qos := s.Options.QoS()
	if sum.round != round {
		*sum = sessionMatch{round: round, queue: s.queue, qos: qos, ids: sum.ids[:0]}
	}
	if qos > sum.qos || qos == sum.qos && s.queue.ID < sum.queue.ID {
		sum.queue, sum.qos = s.queue, qos
	}
	sum.retainAsPublished = sum.retainAsPublished || s.Options.Has(mqtt.RetainAsPublished)
	if s.ID != 0 {
		i, _ := slices.BinarySearch(sum.ids, s.ID)
		sum.ids = slices.Insert(sum.ids, i, s.ID)
	}
}

// markForMQTT returns the message with the QoS, the retain flag and the
// subscription identifiers that it has in one of MQTT's queues.
func (m *Machine) markForMQTT(q *queueState, a *arrival) command.Message {
	if a.marked {
		return a.Message
	}
	x := &q.vhost.mqtt.index
	m.matchAgain(x, a.Message)
	mark := command.MQTTDelivery{QoS: x.matched.qos, Retain: x.matched.retain}
	if s := x.state.sessions.get(q.MQTT.ClientID); s != nil {
		sum := s.match
		if sum.round != x.round { // it came by another way than a subscription
			sum = sessionMatch{qos: uint8(q.MQTT.Reliable)}
		}
		mark = command.MQTTDelivery{QoS: min(mark.QoS, sum.qos), Retain: mark.Retain && sum.retainAsPublished, SubscriptionIDs: sum.ids}
	}
	return marked(q, a.Message, &mark)
}

// matchAgain makes the sessions' matches those of a message. Routing leaves them
// so only for an MQTT client's: a transaction's, for one, was routed long ago.
func (m *Machine) matchAgain(x *mqttIndex, message command.Message) {
	if own := x.publishing; own != nil && own.extent == message.Extent {
		if x.matched.message.Extent != own.extent {
			x.matchOwn()
		}
		return
	}
	if x.matched.message == message && x.matched.revision == m.revision {
		return
	}
	stored, _ := m.readMessage(message)
	x.match(stored.keys(), stored.properties.Headers, nil)
	x.matched = matchedMessage{message, m.revision, mqtt.QoSOf(&stored.properties), mqtt.RetainOf(&stored.properties)}
}
