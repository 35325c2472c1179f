package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// leastInDispatch is how many deliveries a queue may make however late in a step.
const leastInDispatch = 16

// delivery is a message that a channel holds. It keeps the body stored even
// if the queue is deleted, for the node may not have written it yet.
type delivery struct {
	item     queue.Item
	queue    *queueState
	consumer *consumer // nil for a get
	at       command.Millis
	timeout  command.Millis
	inTx     bool // settled in a transaction that is still open
}

// wake marks a queue for dispatch at the end of the command, after its reply.
func (m *Machine) wake(q *queueState) {
	q.touch()
	if !q.woken {
		q.woken = true
		m.woken = append(m.woken, q)
	}
}

func (m *Machine) dispatchWoken() {
	for i, q := range m.woken { // dispatch wakes none
		q.woken, m.woken[i] = false, nil
		m.dispatch(q)
	}
	m.woken = m.woken[:0]
}

// dispatch delivers what it can, and then brings the queue within its limits.
func (m *Machine) dispatch(q *queueState) {
	if q.deleted {
		return
	}
	q.touch()
	if q.isStream() {
		m.serveReaders(q)
		m.retain(q)
	}
	for delivered := 0; m.dropExpired(q, &m.budget); delivered++ {
		if delivered >= leastInDispatch && m.stepIsOver() {
			m.timers.set(q.ID, &q.Due, m.state.Now, q)
			break
		}
		c := q.nextConsumer()
		if c == nil {
			break
		}
		item := q.ready.Pop()
		m.deliver(c, &item)
	}
	m.trim(q)
	if q.features != nil && q.features.Blame.Act != 0 {
		m.chargeBlamedAct(q)
	}
	m.schedule(q)
}

func (m *Machine) deliver(c *consumer, item *queue.Item) {
	if c.channel.mqtt != nil && c.queue.MQTT != nil {
		m.deliverMQTT(c, item)
		return
	}
	if c.HandsOverTo != "" && m.handOver(c, item) {
		return
	}
	counter := command.Delivered
	if c.NoAck {
		counter = command.DeliveredNoAck
	}
	if c.Credit.On {
		c.Credit.spend()
	}
	m.count(c.channel, c.queue, counter)
	m.hold(c.channel, c.queue, c, item, c.NoAck)
	effect := m.emit(c.channel.at, command.Deliver)
	if effect != nil {
		effect.Name = c.Tag
		describeDelivery(effect, c.channel, c.queue, item, c.NoAck)
		if c.Credit.On {
			effect.Returns = item.Returns
		}
		if c.queue.isStream() {
			effect.Headers = m.offsetHeader(item.Number - 1)
		}
	}
	if c.LinkClaim != 0 {
		c.queue.offer(item, effect)
	}
}

// hold gives a message the channel's next tag.
func (m *Machine) hold(ch *channel, q *queueState, c *consumer, item *queue.Item, noAck bool) {
	m.charge(workPerDelivery)
	ch.LastTag++
	q.keyGoesOut(item.Number)
	if q.vhost.Tracing {
		m.copyToFirehose(traceCopy{vhost: q.vhost, channel: ch, message: item.Message, queue: q, redelivered: item.Returns > 0})
	}
	if m.isTapped() {
		m.tapDelivery(command.StepDeliver, ch, q, c, item.Message, deliveryNote(item.Returns, noAck))
	}
	if item.Returns > 0 {
		m.count(ch, q, command.Redelivered)
	}
	if noAck {
		d := ch.unwritten.Add(ch.LastTag)
		d.item, d.queue = *item, q
		return
	}
	d := ch.unacked.Add(ch.LastTag)
	*d = delivery{item: *item, queue: q, consumer: c, at: m.state.Now, timeout: ch.ackTimeout(q, c)}
	d.count(ch, 1)
	if d.timeout != 0 {
		m.timers.set(ch.ID, &ch.Due, d.at+d.timeout+1, ch)
	}
}

// count keeps the totals of unacked deliveries.
func (d *delivery) count(ch *channel, sign int) {
	d.queue.touch()
	d.queue.unacked += sign
	d.queue.unackedBytes += int64(sign) * int64(d.item.Message.BodyBytes)
	d.queue.unackedEnvelopeBytes += int64(sign) * queue.EnvelopeBytes(&d.item.Message)
	if d.consumer != nil {
		d.consumer.unacked += sign
		ch.prefetched += sign
	}
}

func describeDelivery(effect *command.Effect, ch *channel, q *queueState, item *queue.Item, noAck bool) {
	effect.Tag, effect.Message = uint64(ch.LastTag), item.Message
	effect.Redelivered, effect.NoAck = item.Returns > 0, noAck
	if item.Returns > 0 && q.settings.CountsShown {
		effect.Headers = effect.Headers.Append("x-delivery-count", amqp.Int64(int64(item.Returns)))
	}
}

// get emits its own answer if it finds a message.
func (m *Machine) get(ch *channel, c command.Get) (found bool, err *amqp.Error) {
	q, err := ch.useQueue(c.Queue, read)
	if err != nil {
		return false, err
	}
	if q.isStream() {
		return false, notForStreams("basic.get", q)
	}
	if limit := ch.mostUnacked(); ch.unacked.Len()+ch.unwritten.Len() >= limit {
		return false, amqp.ChannelError(amqp.PreconditionFailed, "the channel holds the maximum (%d) of unacknowledged messages", limit)
	}
	q.LastUsed = m.state.Now
	m.wake(q)
	// A get must not report a queue empty just because expiry has fallen behind.
	budget := workPerGet
	if m.has(workIsShared) {
		budget = m.bounds.work.step
	}
	allowed := budget
	hasMessage := m.dropExpired(q, &budget)
	m.charge(allowed - budget)
	if !hasMessage && q.ready.Len() > 0 && m.yields() {
		return false, nil
	}
	if !hasMessage {
		m.count(ch, q, command.GotEmpty)
		return false, nil
	}
	counter := command.Got
	if c.NoAck {
		counter = command.GotNoAck
	}
	m.count(ch, q, counter)
	item := q.ready.Pop()
	m.hold(ch, q, nil, &item, c.NoAck)
	if effect := m.emit(ch.at, command.GetOk); effect != nil {
		effect.Reply = &command.Reply{Op: command.OpGet, Messages: uint64(q.ready.Len())}
		describeDelivery(effect, ch, q, &item, c.NoAck)
	}
	return true, nil
}

// written frees the no-ack deliveries up to tag and moves the channel's window.
func (m *Machine) written(ch *channel, tag command.DeliveryTag) {
	ch.Written = max(ch.Written, min(tag, ch.LastTag))
	for e := range ch.unwritten.Through(ch.Written) {
		m.charge(workPerDelivery)
		e.Delivery.queue.freeDeliveredKey(e.Delivery.item.Number)
		ch.unwritten.Remove(e)
	}
	m.resume(ch)
}
