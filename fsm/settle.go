package fsm

import (
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

type ledgerEntry = queue.Entry[delivery]

// settle applies an ack, nack or reject. A range stands for a run of the
// client's methods, so those before an unknown tag take effect.
func (m *Machine) settle(ch *channel, s command.Settle) *amqp.Error {
	if s.Flags&command.Multiple == 0 {
		for tag := s.First + command.DeliveryTag(m.progress); tag <= s.Last; tag++ {
			e := ch.unacked.Find(tag)
			if e == nil || e.Delivery.inTx {
				return unknownTag(tag)
			}
			if err := m.settleOrHold(ch, e, s); err != nil {
				return err
			}
			m.progress++
			if tag < s.Last && m.yields() {
				return nil
			}
		}
	} else {
		if e := ch.unacked.Find(s.Last); s.Flags&command.Everything == 0 && (e == nil || e.Delivery.inTx) {
			return unknownTag(s.Last)
		}
		for e := range ch.unacked.Through(s.Last) {
			if e.Delivery.inTx {
				continue
			}
			isLast := e.Tag == s.Last
			if err := m.settleOrHold(ch, e, s); err != nil {
				return err
			}
			if !isLast && m.yields() {
				return nil
			}
		}
	}
	m.written(ch, s.Last)
	return nil
}

func unknownTag(tag command.DeliveryTag) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed, "unknown delivery tag %d", tag)
}

func (m *Machine) settleOrHold(ch *channel, e *ledgerEntry, s command.Settle) *amqp.Error {
	requeue := s.Flags&command.Requeue != 0
	if ch.Transactional {
		return ch.holdSettlement(e, heldSettlement{Tag: e.Tag, Op: s.Op, Requeue: requeue})
	}
	m.conclude(ch, e, s.Op, requeue)
	return nil
}

// conclude ends one delivery as the client asked.
func (m *Machine) conclude(ch *channel, e *ledgerEntry, op command.Op, requeue bool) {
	switch d := m.release(ch, e); {
	case op == command.OpAck:
		m.count(ch, d.queue, command.Acked)
		if d.consumer != nil {
			d.consumer.acks.Add(m.state.Wall, 1)
		}
		if m.isTapped() {
			m.tapDelivery(command.StepAck, ch, d.queue, d.consumer, d.item.Message, "")
		}
		d.queue.freeDeliveredKey(d.item.Number)
	case requeue && op == command.OpReject:
		m.requeue(d.queue, &d.item, queue.Failed)
	case requeue:
		m.requeue(d.queue, &d.item, queue.Returned)
	case d.queue.deleted:
		m.dropFromQueue(d.queue, command.DropRejected, 1)
	case d.queue.isStream(): // it keeps the message
		m.wake(d.queue)
	default:
		m.condemn(d.queue, &d.item, queue.Rejected)
		m.reserveForDeadLetter(d.queue)
		m.wake(d.queue)
	}
}

// release takes a delivery off its channel and returns the credit that it used.
func (m *Machine) release(ch *channel, e *ledgerEntry) delivery {
	m.charge(workPerDelivery)
	d := e.Delivery
	ch.unacked.Remove(e)
	d.count(ch, -1)
	if d.consumer != nil {
		m.offerTurn(d.consumer)
	}
	if q := d.queue; q.HandingOver && q.unacked == 0 {
		q.HandingOver = false
		m.activate(q, q.active)
	}
	return d
}

// requeue gives back a message that a client may have seen.
func (m *Machine) requeue(q *queueState, item *queue.Item, cause queue.Cause) {
	if q.deleted || q.isStream() {
		m.putBack(q, item)
		return
	}
	item.Returns = min(item.Returns, math.MaxUint32-1) + 1
	if m.isPastDeliveryLimit(q, item) {
		m.condemn(q, item, queue.DeliveryLimit)
		m.wake(q)
		return
	}
	m.tapStep(command.StepRequeue, q, item.Message, "")
	if q.features == nil || !m.holdForRetry(q, item, cause) {
		m.putBack(q, item)
	}
}

// isPastDeliveryLimit spares a message that has nowhere to go, unless someone has asked for the limit.
func (m *Machine) isPastDeliveryLimit(q *queueState, item *queue.Item) bool {
	if limit := q.settings.DeliveryLimit; limit == queue.Unlimited || int64(item.Returns) <= limit {
		return false
	}
	return !q.settings.DefaultDeliveryLimit || m.canDeadLetter(q, item.Message, queue.DeliveryLimit)
}

// putBack returns a message to its place as it is.
func (m *Machine) putBack(q *queueState, item *queue.Item) {
	switch {
	case q.deleted:
		m.dropFromQueue(q, command.DropDeleted, 1)
	case !q.isStream():
		q.keyComesBack(item.Number)
		m.returnToReady(q, item)
		m.watchDeadline(q, item.Deadline)
		m.wake(q)
	}
}

func (m *Machine) returnToReady(q *queueState, item *queue.Item) {
	m.charge(workPerReturn)
	q.ready.Return(item)
	if m.has(memoryLimitHolds) {
		q.ready.PackReturned()
	}
}

func (m *Machine) recover(ch *channel, written command.DeliveryTag) {
	for e := range ch.unacked.Through(written) {
		if !e.Delivery.inTx {
			m.conclude(ch, e, command.OpNack, true)
			if m.yields() {
				return
			}
		}
	}
	ch.Written = max(ch.Written, min(written, ch.LastTag))
}
