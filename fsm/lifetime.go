package fsm

import (
	"math"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// dropExpired tells whether the queue's next message may be delivered.
func (m *Machine) dropExpired(q *queueState, budget *int) bool {
	for q.ready.Len() > 0 {
		if deadline := q.ready.FrontDeadline(); deadline == 0 || m.state.Now <= deadline {
			return true
		}
		if *budget <= 0 {
			break
		}
		*budget--
		item := q.ready.Pop()
		m.condemn(q, &item, queue.Expired)
	}
	return false
}

// expireBehindFront drops the messages whose time is over while they wait behind others.
func (m *Machine) expireBehindFront(q *queueState) {
	m.dropExpired(q, &m.budget)
	for m.budget > 0 {
		items := q.ready.TakeExpired(m.state.Now)
		if len(items) == 0 {
			break
		}
		m.budget -= workPerRun + len(items)
		for i := range items {
			m.condemn(q, &items[i], queue.Expired)
		}
	}
	m.watchDeadline(q, q.ready.NextDeadline())
}

// watchDeadline sees to it that the queue's timer is not later than a ready message's expiry.
func (m *Machine) watchDeadline(q *queueState, deadline command.Millis) {
	if deadline != 0 && m.has(messagesExpireAnywhere) {
		m.timers.set(q.ID, &q.Due, max(deadline+1, m.state.Now), q)
	}
}

func (q *queueState) overflowing() bool {
	return q.settings.Overflow == queue.DropHead && (!q.hasRoomForReady(0, 0) || q.exceedsOperatorLimit(0, 0))
}

// trim drops the oldest messages of a queue that is over its length. The first
// is free of the budget, so that a publish never leaves a queue longer than it was.
func (m *Machine) trim(q *queueState) {
	for first := true; q.overflowing() && (first || m.budget > 0); first = false {
		m.budget--
		item := m.takeOldest(q)
		m.condemn(q, &item, queue.MaxLength)
	}
}

// takeOldest takes one that waits for a retry, if it is those that make the queue too long.
func (m *Machine) takeOldest(q *queueState) queue.Item {
	if !q.hasRoomForReady(0, 0) {
		return q.ready.Pop()
	}
	item, _ := q.features.retrying.Pop(math.MaxInt64)
	m.totals.retrying--
	return item
}

// schedule sets the queue's timer for the next thing that it must do unasked.
func (m *Machine) schedule(q *queueState) {
	q.touch()
	due := m.unusedAt(q)
	if q.ready.Len() > 0 {
		if deadline := q.ready.FrontDeadline(); deadline != 0 {
			due = queue.Earliest(due, max(deadline+1, m.state.Now))
		}
	}
	if q.HeirOf != "" { // the ack of its last message would not wake it
		due = queue.Earliest(due, m.nextRetry(waitingRecord{}))
	}
	if q.overflowing() {
		due = queue.Earliest(due, m.state.Now)
	}
	if q.dead.Len() > 0 {
		due = queue.Earliest(due, max(q.RetryAt, m.state.Now))
	}
	if q.features != nil {
		due = queue.Earliest(due, m.featuresDue(q))
	}
	m.timers.set(q.ID, &q.Due, due, q)
}

// unusedAt is when the queue is deleted for being unused, or 0. A new leader restarts
// the clock of x-expires, so that consumers get the time to come back.
func (m *Machine) unusedAt(q *queueState) command.Millis {
	if q.isSpentHeir() {
		return m.state.Now
	}
	if q.settings.Expires == queue.Unlimited || len(q.consumers) > 0 || q.dead.Len() > 0 || q.isBlocked() || q.isRedriving() {
		return 0
	}
	return max(q.LastUsed, m.state.TermStart) + q.settings.Expires + 1
}

// owesDeadLetters keeps a late timer from deleting messages that expired before their queue did.
func (m *Machine) owesDeadLetters(q *queueState) bool {
	if !q.settings.HasDeadLetterExchange || !m.has(deadLettersWait) {
		return false
	}
	deadline := q.ready.NextDeadline()
	return deadline != 0 && deadline < m.state.Now
}

// attend does what has fallen due for a queue.
func (m *Machine) attend(q *queueState) {
	if at := m.unusedAt(q); at != 0 && at <= m.state.Now && !m.owesDeadLetters(q) {
		m.recordExpiry(q)
		m.removeQueue(q)
		return
	}
	if q.features != nil {
		m.returnRetries(q)
		m.stepRedrive(q)
	}
	m.sendDeadLetters(q)
	if m.has(messagesExpireAnywhere) {
		m.expireBehindFront(q)
	}
	m.dispatch(q)
}
