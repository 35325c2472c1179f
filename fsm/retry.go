package fsm

import "github.com/warren-broker/warren/queue"

// holdForRetry tells whether a message that came back now waits out a backoff.
func (m *Machine) holdForRetry(q *queueState, item *queue.Item, cause queue.Cause) bool {
	e := q.features
	delay := e.settings.Backoff.Delay(cause, item.Returns)
	if delay == 0 {
		return false
	}
	due := m.after(delay)
	if item.Deadline != 0 && m.has(messagesExpireAnywhere) {
		due = min(due, item.Deadline+1)
	}
	q.keyComesBack(item.Number)
	e.retrying.Add(item, due)
	e.Totals.Retried++
	m.state.Extensions.Retried++
	m.totals.retrying++
	m.wake(q)
	return true
}

// returnRetries puts the messages that have waited long enough back in their places.
func (m *Machine) returnRetries(q *queueState) {
	for ; m.budget > 0; m.budget -= workPerRetry {
		item, due := q.features.retrying.Pop(m.state.Now)
		if !due {
			return
		}
		m.totals.retrying--
		m.returnToReady(q, &item)
	}
}

func (m *Machine) dropRetries(q *queueState) {
	if e := q.features; e != nil {
		m.totals.retrying -= e.retrying.Len()
		e.retrying = queue.Schedule{}
	}
}
