package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/queue"
)

const (
	workPerRetained = 8 // to find one, and to pass it on or drop it

	// replayAhead ready messages make a replay wait, so that subscribing again and again piles up no more.
	replayAhead = 10_000

	// replayPause is how long a replay waits for its client to make room.
	replayPause command.Millis = 250
)

// retained never changes, so snapshots share it.
type retained struct {
	Topic    string
	Message  command.Message
	QoS      uint8
	Number   uint64 // counts up in the vhost
	StoredAt command.Millis
	Deadline command.Millis `cbor:",omitzero"`
}

func byTopic(a, b *retained) bool { return a.Topic < b.Topic }

func byDeadline(a, b *retained) bool {
	return a.Deadline < b.Deadline || a.Deadline == b.Deadline && a.Number < b.Number
}

func (r *retained) expired(now command.Millis) bool { return r.Deadline != 0 && now >= r.Deadline }

// canRetain is true for a message that clears or replaces one, even at the limit.
func (state *mqttState) canRetain(topic string, a *arrival) bool {
	hasRoom := state.retained.Len() < maxRetained && state.retainedTopicBytes+len(topic) <= maxRetainedTopicBytes
	return hasRoom || a.Message.BodyBytes == 0 || state.retained.Has(&retained{Topic: topic})
}

// storeRetained replaces a topic's retained message. One with no body leaves it none.
func (m *Machine) storeRetained(state *mqttState, topic string, qos uint8, a *arrival) {
	m.charge(workPerRetained)
	r := &retained{Topic: topic, Message: a.Message, QoS: qos, StoredAt: m.state.Wall}
	if old, found := state.retained.Get(r); found {
		m.removeRetained(state, old)
	}
	if a.Message.BodyBytes == 0 {
		return
	}
	state.LastRetained++
	r.Number = state.LastRetained
	if a.TTL != queue.Unlimited {
		r.Deadline = m.state.Now + a.TTL
		m.timers.set(state.ID, &state.Due, r.Deadline, state)
	}
	m.addRetained(state, r)
}

func (m *Machine) addRetained(state *mqttState, r *retained) {
	m.store(state.vhost, storedBytesOf(&r.Message))
	state.retained.ReplaceOrInsert(r)
	if r.Deadline != 0 {
		state.expiring.ReplaceOrInsert(r)
	}
	state.retainedBytes += int64(r.Message.BodyBytes)
	state.retainedTopicBytes += len(r.Topic)
}

func (m *Machine) removeRetained(state *mqttState, r *retained) {
	m.store(state.vhost, -storedBytesOf(&r.Message))
	state.retained.Delete(r)
	if r.Deadline != 0 {
		state.expiring.Delete(r)
	}
	state.retainedBytes -= int64(r.Message.BodyBytes)
	state.retainedTopicBytes -= len(r.Topic)
}

// wake drops the retained messages that have expired.
func (state *mqttState) wake(m *Machine) {
	m.timers.clear(state.ID, &state.Due)
	for state.expiring.Len() > 0 {
		r, _ := state.expiring.Min()
		if !r.expired(m.state.Now) || m.budget <= 0 {
			m.timers.set(state.ID, &state.Due, r.Deadline, state)
			return
		}
		m.budget -= workPerRetained
		m.removeRetained(state, r)
		m.dropFromVHost(state.vhost, command.DropExpired, 1)
	}
}

// nextRetained takes one step of a search for a filter's retained messages. It
// returns a match, if it found one, and where to go on, which is "" at the end.
func (state *mqttState) nextRetained(filter, from string) (match *retained, next string) {
	state.retained.AscendGreaterOrEqual(&retained{Topic: from}, func(r *retained) bool {
		var matches bool
		matches, next = mqtt.Seek(filter, r.Topic)
		if matches {
			match, next = r, r.Topic+"\x00"
		}
		return false
	})
	return match, next
}

// mqttReplay is a new subscription's walk over the retained messages, which may take many entries.
type mqttReplay struct {
	mqttOptions
	Filter string
	From   string
	Newest uint64 // later ones have reached the subscription by themselves
}

func (s *mqttSession) startReplay(filter string, o mqttOptions) {
	s.stopReplay(filter)
	if state := s.vhost.mqtt; state.retained.Len() > 0 {
		s.Replays = append(s.Replays, mqttReplay{mqttOptions: o, Filter: filter, Newest: state.LastRetained})
	}
}

func (s *mqttSession) stopReplay(filter string) {
	s.Replays = slices.DeleteFunc(s.Replays, func(r mqttReplay) bool { return r.Filter == filter })
}

func (m *Machine) replayRetained(s *mqttSession) {
	for len(s.Replays) > 0 {
		replay := &s.Replays[0]
		q := s.vhost.queue(sessionQueueName(s.ClientID, replay.Options.QoS()))
		if q != nil && q.MQTT != nil {
			if resumeAt, done := m.stepReplay(replay, q); !done {
				m.timers.set(s.ID, &s.Due, resumeAt, s)
				return
			}
		}
		s.Replays = s.Replays[1:]
	}
	s.Replays = nil
}

func (m *Machine) stepReplay(replay *mqttReplay, q *queueState) (resumeAt command.Millis, done bool) {
	for m.budget > 0 {
		if m.replayMustWait(q) {
			return m.state.Now + replayPause, false
		}
		m.budget -= workPerRetained
		var r *retained
		r, replay.From = q.vhost.mqtt.nextRetained(replay.Filter, replay.From)
		if r != nil && r.Number <= replay.Newest && !r.expired(m.state.Now) {
			m.enqueueRetained(q, r, replay.mqttOptions)
		}
		if replay.From == "" {
			return 0, true
		}
	}
	return m.state.Now, false
}

// replayMustWait holds a replay to its client's pace, since no alarm or quota blocks a SUBSCRIBE.
func (m *Machine) replayMustWait(q *queueState) bool {
	ready := q.ready.Len()
	if ready == 0 {
		return false
	}
	// A replay must not push its own messages out of a queue that is bounded.
	isHalfFull := q.settings.Exceeded(2*ready, 2*q.ready.Bytes())
	return isHalfFull || ready >= replayAhead || m.state.ShortOfMemory || q.vhost.Usage.AtMaxBytes
}

func (m *Machine) enqueueRetained(q *queueState, r *retained, o mqttOptions) {
	mark := command.MQTTDelivery{QoS: min(r.QoS, o.Options.QoS()), Retain: true}
	if o.ID != 0 {
		mark.SubscriptionIDs = []uint32{o.ID}
	}
	a := arrival{Message: marked(q, r.Message, &mark), TTL: queue.Unlimited, marked: true}
	if r.Deadline != 0 {
		a.TTL = r.Deadline - m.state.Now
	}
	m.enqueue(q, &a)
}

func (m *Machine) clearRetained(c command.ClearMQTTRetained) (reply command.Reply) {
	v, err := m.findVHost(c.VHost)
	if err == nil && !mqtt.ValidFilter(c.Filter) {
		err = amqp.ChannelError(amqp.PreconditionFailed, "%q is not a topic filter", c.Filter)
	}
	if err != nil || v.mqtt == nil {
		return command.Reply{Err: err}
	}
	reply.Name = c.From
	for range workPerEntry / workPerRetained {
		m.charge(workPerRetained)
		var r *retained
		r, reply.Name = v.mqtt.nextRetained(c.Filter, reply.Name)
		if r != nil {
			m.removeRetained(v.mqtt, r)
			reply.Messages++
		}
		if reply.Name == "" {
			break
		}
	}
	m.dropFromVHost(v, command.DropPurged, int(reply.Messages))
	return reply
}
