package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

func (conn *connection) info() command.ConnectionInfo {
	return command.ConnectionInfo{
		Peer: conn.Peer, Ref: conn.ref(), NodeName: conn.epoch.NodeName, ConnectedAt: conn.ConnectedAt, Channels: len(conn.channels),
		Outside: conn.Principal != nil,
	}
}

func (w view) Connections(from command.ConnectionRef) iter.Seq[command.ConnectionInfo] {
	return func(yield func(command.ConnectionInfo) bool) {
		for _, e := range inOrder(w.m.open) {
			if e.ID < from.Epoch {
				continue
			}
			var first command.ConnectionID
			if e.ID == from.Epoch {
				first = from.Connection
			}
			for conn := range e.connections.from(first) {
				if !conn.Internal && !conn.Failed && !yield(conn.info()) {
					return
				}
			}
		}
	}
}

// channels lists a connection's working channels by number.
func (w view) channels(ref command.ConnectionRef) []*channel {
	conn := w.m.connection(ref)
	if conn == nil {
		return nil
	}
	channels := slices.DeleteFunc(inOrder(conn.channels), func(ch *channel) bool { return ch.Failed })
	slices.SortStableFunc(channels, func(a, b *channel) int { return cmp.Compare(a.Number, b.Number) })
	return channels
}

func (w view) Channels(ref command.ConnectionRef) (channels []command.ChannelInfo) {
	for _, ch := range w.channels(ref) {
		channels = append(channels, command.ChannelInfo{
			Number: ch.Number, Confirms: ch.Confirms, Transactional: ch.Transactional,
			Prefetch: ch.Prefetch, GlobalPrefetch: ch.GlobalPrefetch, Consumers: len(ch.consumers), Unacked: ch.unacked.Len(),
			UncommittedPublishes: len(ch.Tx.Publishes), UncommittedAcks: len(ch.Tx.Settlements), Counters: ch.Counters,
		})
	}
	return channels
}

func (c *consumer) info(since unackedSince) command.ConsumerInfo {
	return command.ConsumerInfo{
		Tag: c.Tag, VHost: c.queue.vhost.Name, Queue: c.queue.Name, Connection: c.channel.connection.info(), Channel: c.channel.Number,
		NoAck: c.NoAck, Exclusive: c.Exclusive, Active: c.isActive(), Prefetch: c.Prefetch,
		AckTimeout: c.channel.ackTimeout(c.queue, c), Arguments: c.Arguments, Offset: c.offset(),
		Unacked: c.unacked, UnackedSince: since.of(c), Acks: c.acks,
	}
}

func (w view) Consumers(ref command.ConnectionRef) (consumers []command.ConsumerInfo) {
	since := unackedSince{}
	for _, ch := range w.channels(ref) {
		for _, c := range inOrder(ch.consumers) {
			if !c.queue.Reply { // its queue's name is an address that only the caller may give away
				consumers = append(consumers, c.info(since))
			}
		}
	}
	return consumers
}

func (w view) InternalConsumers(vhost string) (consumers []command.ConsumerInfo) {
	since := unackedSince{}
	for c := range w.vhost(vhost).internalConsumers.all() {
		consumers = append(consumers, c.info(since))
	}
	return consumers
}

// capacitySample bounds the consumers that a list of queues looks at for each.
const capacitySample = 256

func (q *queueState) consumerCapacity() float64 {
	var active, able float64
	for _, c := range q.consumers[:min(len(q.consumers), capacitySample)] {
		if !c.isActive() {
			continue
		}
		active++
		if c.hasCredit() && c.channelHasRoom() {
			able++
		}
	}
	return able / max(active, 1)
}
