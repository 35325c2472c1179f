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
