package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// This file fills the taps of this replica. Nothing here may change the state or
// charge work, since the other replicas have other taps.

// maxTracedQueues bounds the names in one event.
const maxTracedQueues = 32

func (w view) Follow(tap *command.Tap) {
	if !slices.Contains(w.m.taps, tap) {
		w.m.taps = append(w.m.taps, tap)
	}
}

func (w view) Unfollow(tap *command.Tap) {
	w.m.taps = slices.DeleteFunc(w.m.taps, func(other *command.Tap) bool { return other == tap })
}

// isTapped is all that tracing costs while it is off.
func (m *Machine) isTapped() bool { return len(m.taps) > 0 }

func (m *Machine) tap(v *vhost, event command.TraceEvent) {
	if event.Message.Overlay.IsTraceCopy() {
		return
	}
	event.Wall = m.state.Wall
	for _, tap := range m.taps {
		switch {
		case tap.VHost != v.Name:
		case len(tap.Events) < command.MaxTapEvents:
			tap.Events = append(tap.Events, event)
		default:
			tap.Missed++
		}
	}
}

func routedEvent(step command.TraceStep, message command.Message, queues []*queueState) command.TraceEvent {
	event := command.TraceEvent{Step: step, Message: message, Routed: len(queues)}
	for _, q := range queues[:min(len(queues), maxTracedQueues)] {
		event.To = append(event.To, publicName(q))
	}
	return event
}

// tapPublish follows the routing of the message.
func (m *Machine) tapPublish(ch *channel, a *arrival, queues []*queueState, returned bool) {
	conn := ch.connection
	event := routedEvent(command.StepPublish, a.Message, queues)
	event.User, event.Connection = conn.Peer.User, conn.Peer.Name
	switch {
	case len(m.interceptions.holders) > 0:
		event.Note = "delayed"
	case m.unroutable(queues) && returned:
		event.Note = "returned"
	}
	m.tap(conn.vhost, event)
	switch {
	case m.unroutable(queues) && !returned:
		m.tap(conn.vhost, command.TraceEvent{Step: command.StepDrop, Message: a.Message, Note: command.DropUnroutable.String()})
	case len(m.interceptions.repeats) > 0:
		m.tap(conn.vhost, command.TraceEvent{Step: command.StepDrop, Message: a.Message, Note: command.DropRepeat.String()})
	}
}

// tapMove is for a message that the machine itself has routed.
func (m *Machine) tapMove(step command.TraceStep, v *vhost, from string, message command.Message, queues []*queueState) {
	event := routedEvent(step, message, queues)
	event.Queue = from
	m.tap(v, event)
}

func (m *Machine) tapQueue(q *queueState, event command.TraceEvent) {
	if q.deleted {
		return
	}
	event.Queue = publicName(q)
	m.tap(q.vhost, event)
}

// tapStep is for what happens to a message in its queue.
func (m *Machine) tapStep(step command.TraceStep, q *queueState, message command.Message, note string) {
	if m.isTapped() {
		m.tapQueue(q, command.TraceEvent{Step: step, Message: message, Note: note})
	}
}

// tapDelivery is for what a client does. The consumer is nil for a get.
func (m *Machine) tapDelivery(step command.TraceStep, ch *channel, q *queueState, c *consumer, message command.Message, note string) {
	event := command.TraceEvent{Step: step, Message: message, Note: note, User: ch.connection.Peer.User, Connection: ch.connection.Peer.Name}
	if c != nil {
		event.Consumer = c.Tag
	}
	m.tapQueue(q, event)
}

func deliveryNote(returns uint32, noAck bool) string {
	switch {
	case noAck:
		return "needs no ack"
	case returns > 0:
		return "redelivered"
	default:
		return ""
	}
}

// tapEmptied is for messages that go all at once.
func (m *Machine) tapEmptied(q *queueState, reason command.DropReason, messages int) {
	if m.isTapped() && messages > 0 {
		m.tapQueue(q, command.TraceEvent{Step: command.StepDrop, Messages: messages, Note: reason.String()})
	}
}
