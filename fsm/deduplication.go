package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// keyOf is what a message is deduplicated by, if anything. A dead letter or a
// redriven message has no key, since it may well return to where it has been.
func (m *Machine) keyOf(a *arrival, limits queue.WindowLimits) (key queue.Key, has bool) {
	if limits.Size == 0 || a.moved {
		return key, false
	}
	if !a.hashed {
		a.key, a.hashed = queue.KeyOf(m.header(a, "x-deduplication-header")), true
	}
	return a.key, a.key != key
}

func (m *Machine) isRepeat(a *arrival, w *queue.Window, limits queue.WindowLimits) bool {
	key, has := m.keyOf(a, limits)
	return has && w.Has(key, limits, m.state.Now)
}

func (m *Machine) remember(a *arrival, w *queue.Window, limits queue.WindowLimits) {
	if key, has := m.keyOf(a, limits); has {
		w.Add(key, limits, m.state.Now)
	}
}

func (m *Machine) countRepeat(totals *command.ExtensionCounts) {
	totals.Deduplicated++
	m.state.Extensions.Deduplicated++
}

// keysLeave tells whether a queue frees each key when its message leaves.
func (q *queueState) keysLeave() bool {
	return q.features.settings.Windowless && q.vhost.machine.has(keysLeaveWithMessages)
}

func (m *Machine) isRepeatIn(q *queueState, a *arrival) bool {
	e := q.features
	if !q.keysLeave() {
		return m.isRepeat(a, &e.window, e.settings.Window)
	}
	key, has := m.keyOf(a, e.settings.Window)
	return has && (e.queuedKeys.Has(key) || e.deliveredKeys.Has(key))
}

// rememberIn records the key of the message that a queue is about to number.
func (m *Machine) rememberIn(q *queueState, a *arrival) {
	e := q.features
	if !q.keysLeave() {
		m.remember(a, &e.window, e.settings.Window)
		return
	}
	e.window = queue.Window{} // from when it had one
	if key, has := m.keyOf(a, e.settings.Window); has {
		e.queuedKeys.Add(q.LastNumber+1, key)
	}
}

// keyGoesOut keeps a delivered message's key through a purge.
func (q *queueState) keyGoesOut(number uint64) {
	if e := q.features; e != nil {
		e.queuedKeys.MoveTo(&e.deliveredKeys, number)
	}
}

func (q *queueState) keyComesBack(number uint64) {
	if e := q.features; e != nil {
		e.deliveredKeys.MoveTo(&e.queuedKeys, number)
	}
}

// freeDeliveredKey is for a delivery that will not come back.
func (q *queueState) freeDeliveredKey(number uint64) {
	if e := q.features; e != nil {
		q.touch()
		e.deliveredKeys.Take(number)
	}
}

// freeKey is for a message that has left the queue in any other way.
func (q *queueState) freeKey(number uint64) {
	if e := q.features; e != nil {
		e.queuedKeys.Take(number)
		e.deliveredKeys.Take(number)
	}
}

func windowInfo(w *queue.Window, limits queue.WindowLimits) command.WindowInfo {
	return command.WindowInfo{Size: limits.Size, TTL: limits.TTL, Keys: int64(w.Len())}
}
