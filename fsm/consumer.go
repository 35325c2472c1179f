package fsm

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// consumer has a turn in its queue's rotation, or waits for its channel, or has
// no turn because it has no credit or is not the single active one.
type consumer struct {
	consumerRecord
	channel   *channel
	queue     *queueState
	turn      queue.Turn[*consumer]
	unacked   int
	acks      command.Meter
	cancelled bool
	cursor    *queue.Cursor // once it has read from a stream
}

type consumerRecord struct {
	ID         uint64
	Queue      uint64
	Tag        string
	NoAck      bool
	Exclusive  bool
	Prefetch   uint16
	Priority   int64
	AckTimeout command.Millis // 0: that of the queue or node
	Arguments  amqp.Table
	LinkClaim  int64   `cbor:",omitempty"` // of a link from another Warren
	Reading    reading `cbor:",omitzero"`

	Credit linkCredit `cbor:",omitzero" since:"2"`

	HandsOverTo string `cbor:",omitzero" since:"2"` // the buffer of a link from another Warren
}

func (m *Machine) consume(ch *channel, c command.Consume) *amqp.Error {
	if ch.consumers[c.Tag] != nil {
		return amqp.ConnectionError(amqp.NotAllowed, "attempt to reuse consumer tag '%s'", c.Tag)
	}
	if limit := ch.limits().ConsumersPerChannel; len(ch.consumers) >= limit {
		return amqp.ConnectionError(amqp.NotAllowed, "reached maximum (%d) of consumers per channel", limit)
	}
	if len(c.Arguments) > consumerArgumentBytesWhileShort && m.state.ShortOfMemory {
		return m.checkMemory("consumer with large arguments")
	}
	record := consumerRecord{Tag: c.Tag, NoAck: c.NoAck, Exclusive: c.Exclusive, Prefetch: ch.Prefetch, Arguments: c.Arguments}
	record.Credit.On = c.Credited
	var q *queueState
	var err *amqp.Error
	if c.Queue == command.ReplyTo {
		q, err = m.createReplyQueue(ch, c)
	} else {
		q, err = ch.useQueue(c.Queue, read)
		if err == nil && q.isStream() {
			err = m.admitReader(ch, q, &record)
		}
		if err == nil {
			err = m.admitConsumer(ch, q, &record)
		}
	}
	if err != nil {
		return err
	}
	record.ID, record.Queue = m.newID(), q.ID
	added := m.addConsumer(ch, q, record)
	if active := q.active; q.settings.SingleActive && (active == nil || added.Priority > active.Priority) {
		m.activate(q, added)
	}
	m.offerTurn(added)
	return nil
}

// check reads the consumer's arguments, and tells whether it may join q.
func (r *consumerRecord) check(q *queueState) *amqp.Error {
	if value, given := r.Arguments.Get("x-priority"); given {
		var ok bool
		r.Priority, ok = value.Int()
		if !ok {
			return invalidArgument("x-priority", q.describe(), "expected an integer")
		}
	}
	timeout, _ := r.Arguments.Get("x-consumer-timeout")
	r.AckTimeout = max(queue.AckTimeout(timeout), 0)
	if q.isStream() {
		r.Priority = 0 // every reader gets every message
	} else if _, given := r.Arguments.Get(offsetName); given {
		return invalidArgument(offsetName, q.describe(), "only a stream has offsets")
	}
	if r.Exclusive && q.settings.SingleActive || len(q.consumers) > 0 && (r.Exclusive || q.consumers[0].Exclusive) {
		return amqp.ChannelError(amqp.AccessRefused, "%s in exclusive use", q.describe())
	}
	return nil
}

func (m *Machine) addConsumer(ch *channel, q *queueState, record consumerRecord) *consumer {
	c := &consumer{consumerRecord: record, channel: ch, queue: q}
	c.turn.Consumer = c
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	ch.consumers[c.Tag] = c
	if q.Reply {
		ch.replyTo = c
	}
	q.touch()
	q.consumers = slices.Insert(q.consumers, q.consumerIndex(c), c)
	m.countConsumer(c, 1)
	return c
}

func (m *Machine) countConsumer(c *consumer, sign int) {
	m.totals.consumers += sign
	c.channel.at.epoch.totals.consumers += sign
	if conn := c.channel.connection; conn.protocol >= 0 {
		conn.epoch.otherConsumers[conn.protocol] += sign
	}
	if c.queue.Reply {
		return
	}
	v := c.queue.vhost
	v.listedConsumers += sign
	switch {
	case !c.channel.connection.Internal:
	case sign > 0:
		v.internalConsumers.put(c.ID, c)
	default:
		v.internalConsumers.remove(c.ID)
	}
}

func (q *queueState) consumerIndex(c *consumer) int {
	i, _ := slices.BinarySearchFunc(q.consumers, c.ID, func(other *consumer, id uint64) int { return cmp.Compare(other.ID, id) })
	return i
}

// cancel stops a consumer, and deletes an auto-delete queue that it was the last of.
func (m *Machine) cancel(c *consumer) {
	if c.cancelled {
		return
	}
	m.removeConsumer(c)
	if q := c.queue; q.AutoDelete && len(q.consumers) == 0 {
		m.removeTemporary(q)
	}
}

func (m *Machine) removeConsumer(c *consumer) {
	q, ch := c.queue, c.channel
	m.charge(workPerConsumer + len(q.consumers)/512)
	ch.touch()
	c.cancelled = true
	c.turn.Leave()
	delete(ch.consumers, c.Tag)
	if ch.replyTo == c {
		ch.replyTo = nil
	}
	i := q.consumerIndex(c)
	q.consumers = slices.Delete(q.consumers, i, i+1)
	m.countConsumer(c, -1)
	q.LastUsed = m.state.Now
	if q.active == c {
		m.charge(len(q.consumers) / 16)
		var next *consumer
		if len(q.consumers) > 0 { // MaxFunc takes the oldest among equals
			next = slices.MaxFunc(q.consumers, func(a, b *consumer) int { return cmp.Compare(a.Priority, b.Priority) })
		}
		m.activate(q, next)
	}
	m.wake(q)
}

// activate makes c the single active consumer. One that it displaces keeps its
// deliveries, and c waits for those to be settled, so that order holds.
func (m *Machine) activate(q *queueState, c *consumer) {
	if previous := q.active; previous != nil && !previous.cancelled {
		previous.channel.touch() // it may be waiting for that
		previous.turn.Leave()
		q.HandingOver = q.unacked > 0
	}
	q.active = c
	if c != nil {
		m.offerTurn(c)
	}
}

func (c *consumer) hasCredit() bool {
	if c.Credit.On {
		return c.Credit.Left > 0
	}
	return c.NoAck || c.Prefetch == 0 || c.unacked < int(c.Prefetch)
}

func (c *consumer) isActive() bool {
	q := c.queue
	return !q.settings.SingleActive || q.active == c && !q.HandingOver
}

// offerTurn gives a consumer that may take deliveries its turn again.
func (m *Machine) offerTurn(c *consumer) {
	switch ch := c.channel; {
	case c.cancelled || c.turn.Taken() || !c.hasCredit() || !c.isActive():
	case ch.waiting.Front() != nil:
		c.waitForChannel() // or a busy queue would starve the channel's others
	default:
		c.queue.rotation.Join(&c.turn, c.Priority)
		m.wake(c.queue)
	}
}

// waitForChannel puts no-ack consumers first, since they need no prefetch.
func (c *consumer) waitForChannel() {
	var rank int64
	if c.NoAck {
		rank = 1
	}
	c.channel.touch()
	c.channel.waiting.Join(&c.turn, rank)
}

func (c *consumer) channelHasRoom() bool {
	return c.channel.hasWindow() && (c.NoAck || c.channel.hasPrefetch())
}

// resume serves the consumers who wait for a channel, while it has room.
func (m *Machine) resume(ch *channel) {
	for turn := ch.waiting.Front(); turn != nil && turn.Consumer.channelHasRoom(); turn = ch.waiting.Front() {
		c := turn.Consumer
		ch.touch()
		turn.Leave()
		c.queue.rotation.Join(turn, c.Priority)
		m.dispatch(c.queue)
	}
}

// nextConsumer takes the next turn of a consumer who can take a delivery now.
func (q *queueState) nextConsumer() *consumer {
	if q.closingChannels > 0 {
		return nil
	}
	for turn := q.rotation.Front(); turn != nil; turn = q.rotation.Front() {
		switch c := turn.Consumer; {
		case !c.hasCredit():
			turn.Leave()
		case !c.channelHasRoom():
			turn.Leave()
			c.waitForChannel()
		default:
			c.channel.touch()
			q.rotation.Advance()
			return c
		}
	}
	return nil
}
