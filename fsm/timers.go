package fsm

import (
	"math"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// timers holds at most one wake-up for each vhost, queue, exchange,
// connection or channel. A timer may be early, which spares moving it for each message: its owner then sets it again.
type timers struct {
	byDue *btree.BTreeG[timer]
	next  command.Millis
}

type timer struct {
	due   command.Millis
	id    uint64
	owner any
}

func newTimers() timers {
	return timers{next: math.MaxInt64, byDue: btree.NewG(treeDegree, func(a, b timer) bool {
		return a.due < b.due || a.due == b.due && a.id < b.id
	})}
}

// set wakes the owner no later than due. current is the owner's record of its timer.
func (t *timers) set(id uint64, current *command.Millis, due command.Millis, owner any) {
	if queue.Earliest(*current, due) != *current {
		t.move(id, current, due, owner)
	}
}

func (t *timers) move(id uint64, current *command.Millis, due command.Millis, owner any) {
	t.clear(id, current)
	*current, t.next = due, min(t.next, due)
	t.byDue.ReplaceOrInsert(timer{due, id, owner})
}

func (t *timers) clear(id uint64, current *command.Millis) {
	if *current == 0 {
		return
	}
	t.byDue.Delete(timer{due: *current, id: id})
	*current, t.next = 0, math.MaxInt64
	if first, ok := t.byDue.Min(); ok {
		t.next = first.due
	}
}

func (m *Machine) runTimers() {
	for m.timers.next <= m.state.Now && m.budget > 0 && m.fault == nil {
		first, ok := m.timers.byDue.Min()
		if !ok {
			return
		}
		switch owner := first.owner.(type) {
		case *queueState:
			m.timers.clear(owner.ID, &owner.Due)
			owner.touch()
			m.attend(owner)
		case *exchange:
			m.timers.clear(owner.interceptor.ID, &owner.interceptor.Due)
			m.releaseDue(owner)
		case *connection:
			m.expireLogin(owner)
		case mqttTimer:
			owner.wake(m)
		case *channel:
			m.timers.clear(owner.ID, &owner.Due)
			m.checkAckTimeouts(owner)
			m.resumeAfterAlarm(owner)
		case *vhost:
			m.timers.clear(owner.Usage.TimerID, &owner.Usage.Due)
			m.noteBlocked(owner)
		}
		m.dispatchWoken()
		m.budget -= workPerTimer
	}
}

// NextDeadline is the machine time at which an entry is next needed, if any is.
// While work is pending it is not after Now.
func (m *Machine) NextDeadline() (command.Millis, bool) {
	if m.paging.pages >= m.bounds.pagesPerTick || m.hasChores() || len(m.scheduler.vhosts) > 0 {
		return m.state.Now, true
	}
	if at := m.state.RetryPausedAt; at != 0 {
		return min(at, m.timers.next), true
	}
	return m.timers.next, m.timers.byDue.Len() > 0
}
