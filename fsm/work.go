package fsm

import "github.com/warren-broker/warren/internal/command"

// One goroutine applies everything, so an entry's work is counted and bounded.
// A unit is roughly a tenth of a microsecond, the cost of dropping one message.
const (
	// What nobody waits for, such as expiry and dead-lettering, draws on a
	// budget. What is left over stays due, and goes on in the next entry.
	workPerEntry      = 8 << 10
	workPerTick       = 8 << 10 // on top of that, since a tick is for little else
	workPerCommand    = 64      // so that clean-up keeps pace with the traffic that causes it
	workPerTimer      = 8
	workPerRetry      = 8
	workPerDeadLetter = 32
	workPerRun        = 32 // to open one, take some messages out and seal it again
	workPerGet        = 1 << 20

	// What commands do is charged to the entry, and to their vhost's share of it.
	workPerTraffic  = 2
	workPerRequest  = 48
	workPerCopy     = 2
	workPerDelivery = 1
	workPerReturn   = 8
	workPerBinding  = 16 // to take one out of the trees and its index
	workPerConsumer = 16
	workPerObject   = 48 // to make, change or delete a queue, an exchange, a channel or a connection
)

// workBounds share out an entry. Each is checked between two steps, so an entry
// may pass it by one step, or by one fan-out or commit.
type workBounds struct {
	shared int // until an entry has done so much, any command runs
	quiet  int // after that, a vhost's commands run until it has done so much in the entry
	entry  int // after that, none does
	step   int // a long command stops after so much, and goes on in its next turn
	turn   int // a connection's deferred commands run for so much, and then another's
}

var defaultWorkBounds = workBounds{shared: 24 << 10, quiet: 2 << 10, entry: 40 << 10, step: 8 << 10, turn: 1 << 10}

// outcome is how far a command has come.
type outcome uint8

const (
	finished outcome = iota

	// It has done a step, and must be run again. Machine.progress is its bookmark.
	unfinished

	// It has changed nothing, and must be run again later.
	awaitsMemory
	awaitsRate
)

// grant adds to the budget.
func (m *Machine) grant(units int) {
	m.budget += units
	m.work += units
}

// drawCopies takes the copies of a message that nobody waits for from the budget.
func (m *Machine) drawCopies(copies int) {
	m.budget -= copies
	if m.has(workIsShared) {
		m.grant(-copies * workPerCopy) // they are charged as they are made
	}
}

func (m *Machine) charge(units int) { m.work += units }

// spent is the entry's work so far: what was charged, and what was drawn from the budget.
func (m *Machine) spent() int { return m.work - m.budget }

func (m *Machine) startStep() { m.stepEnd = m.spent() + m.bounds.work.step }

// stepIsOver tells a long operation to stop, after it has done at least something.
func (m *Machine) stepIsOver() bool { return m.spent() >= m.stepEnd && m.has(workIsShared) }

// yields is stepIsOver for a command that is then run again.
func (m *Machine) yields() bool {
	if m.stepIsOver() {
		m.outcome = unfinished
	}
	return m.outcome == unfinished
}

// vhostWork is what a vhost's commands have done in one entry.
type vhostWork struct {
	index uint64
	units int
}

func (w *vhostWork) in(index uint64) *int {
	if w.index != index {
		*w = vhostWork{index: index}
	}
	return &w.units
}

// contentionMillis is how long vhosts count as contending after one has followed another.
const contentionMillis command.Millis = 1000

// contention notes whether several vhosts want work done. It is no part of the state.
type contention struct {
	last  *vhost // nil for administration and chores
	until command.Millis
}

func (c *contention) note(v *vhost, now command.Millis) {
	if v != c.last {
		c.last, c.until = v, now+contentionMillis
	}
}

// Contended tells whether more than one vhost has lately had work done. The
// leader should then leave room between its ticks.
func (m *Machine) Contended() bool { return m.state.Now < m.contention.until }

// hasChores tells whether an operation that has taken effect is still being cleaned up after.
func (m *Machine) hasChores() bool {
	return m.state.Upgrade.Unfinished || len(m.ending) > 0 ||
		m.changingPolicies.len() > 0 || m.deleting.len() > 0 || m.withRemovedBindings.len() > 0
}

// doChores does a step of each kind.
func (m *Machine) doChores() {
	if m.hasChores() {
		m.contention.note(nil, m.state.Now)
	}
	if m.state.Upgrade.Unfinished {
		m.continueUpgrade()
	}
	if len(m.ending) > 0 {
		m.startStep()
		m.continueEnding()
		m.dispatchWoken()
	}
	if v := m.changingPolicies.first(); v != nil {
		m.startStep()
		m.continuePolicyChange(v)
	}
	if v := m.deleting.first(); v != nil {
		m.startStep()
		m.continueDeletion(v)
		m.dispatchWoken()
	}
	m.forgetRemovedBindings()
}
