package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// reinstating is where a channel's publishes go after a command.Reinstate.
type reinstating struct {
	Queue   uint64
	Overlay command.Overlay
}

func (ch *channel) reinstate(c command.Reinstate) *amqp.Error {
	if !ch.connection.IsBroker() {
		return amqp.ChannelError(amqp.AccessRefused, "only the broker may put back the messages of a backup")
	}
	q, err := ch.useQueue(c.Queue, write)
	if err != nil {
		return err
	}
	if changes := c.Overlay.Changes(); !changes.IsSound() {
		return amqp.ChannelError(amqp.PreconditionFailed, "a message of the backup is malformed")
	}
	ch.Reinstating = reinstating{Queue: q.ID, Overlay: c.Overlay}
	return nil
}

// publishReinstated lets the message's time to live start again, and takes it for no repeat.
func (m *Machine) publishReinstated(ch *channel, stored storedMessage, at command.Extent) {
	v := ch.connection.vhost
	queues := v.surviving([]uint64{ch.Reinstating.Queue}, nil)
	if m.publishMustWait(ch, queues) {
		return
	}
	message := command.Message{Extent: at, BodyBytes: ch.StagedBytes + uint32(len(stored.envelope.Body))}
	stored.changes = ch.Reinstating.Overlay.Changes()
	stored.changes.Chunks = ch.Staged
	ch.Staged, ch.StagedBytes = nil, 0
	a := stored.arrival(message)
	a.moved, a.hasRoom = true, true
	if len(queues) == 0 || !queues[0].hasRoomForReinstated(message) {
		m.refuse(ch)
		return
	}
	m.enqueue(queues[0], &a)
	m.confirm(ch)
}

// hasRoomForReinstated keeps old messages from pushing newer ones out, of a stream too.
func (q *queueState) hasRoomForReinstated(message command.Message) bool {
	if !q.isStream() {
		return q.hasRoomForRedriven(message)
	}
	messages, bytes := q.waiting()
	return !q.settings.Exceeded(messages+1, bytes+int64(message.BodyBytes))
}

func (w view) Taken(vhost, name string) (taken []command.Message) {
	q := w.vhost(vhost).queue(name)
	if q == nil || q.isStream() {
		return nil
	}
	if q.features != nil {
		for item := range q.features.retrying.All() {
			taken = append(taken, item.Message)
		}
	}
	if q.unacked == 0 {
		return taken
	}
	for held := range w.m.unackedDeliveries {
		if held.queue == q {
			taken = append(taken, held.item.Message)
		}
	}
	return taken
}

func (m *Machine) unackedDeliveries(yield func(delivery) bool) {
	for _, e := range m.withConnections() {
		for conn := range e.connections.all() {
			for _, ch := range conn.channels {
				for held := range ch.unacked.All() {
					if !yield(held.Delivery) {
						return
					}
				}
			}
		}
	}
}

// Contents lists the messages of a machine that applies nothing more, such as that of a backup.
type Contents struct {
	m       *Machine
	unacked map[*queueState][]queue.Item
}

// Contents finds each queue's deliveries once.
func (m *Machine) Contents() Contents {
	c := Contents{m: m, unacked: map[*queueState][]queue.Item{}}
	for held := range m.unackedDeliveries {
		c.unacked[held.queue] = append(c.unacked[held.queue], held.item)
	}
	return c
}

// OfQueue yields all that a queue holds: its waiting dead letters, then the
// messages that were unacked or waited for a retry, and then the ready ones. It
// ends early at a page that cannot be read, so count what it yields.
func (c Contents) OfQueue(vhost, name string) iter.Seq[command.Message] {
	return func(yield func(command.Message) bool) {
		q := view{c.m}.vhost(vhost).queue(name)
		if q == nil {
			return
		}
		for dead := range q.browseDeadLetters(0) {
			if !yield(dead.Message) {
				return
			}
		}
		for _, item := range c.taken(q) {
			if !yield(item.Message) {
				return
			}
		}
		for ready := range c.m.browse(q, 0) {
			if !yield(ready.Message) {
				return
			}
		}
	}
}

// taken lists the messages that a consumer has had, in their queue's order. A stream still has its own.
func (c Contents) taken(q *queueState) []queue.Item {
	if q.isStream() {
		return nil
	}
	items := slices.Clone(c.unacked[q])
	if q.features != nil {
		for item := range q.features.retrying.All() {
			items = append(items, *item)
		}
	}
	slices.SortFunc(items, func(a, b queue.Item) int { return cmp.Compare(a.Number, b.Number) })
	return items
}

// OfExchange yields the messages that an exchange delays.
func (c Contents) OfExchange(vhost, name string) iter.Seq[command.Message] {
	return func(yield func(command.Message) bool) {
		x := view{c.m}.vhost(vhost).exchanges.get(name)
		if x == nil || x.interceptor == nil {
			return
		}
		for item := range x.interceptor.held.All() {
			if !yield(item.Message) {
				return
			}
		}
	}
}
