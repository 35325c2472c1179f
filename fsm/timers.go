package fsm

import (
	"math"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// timers holds at most one wake-up for each vhost, queue, exchange,
// connection or channel. A timer may be early, which spares moving it for each message: its owner then sets it again.
// Each is also in the timerList of its vhost, so that vhosts can take turns.
type timers struct{ timerList }

// timerList is in the order of the due times.
type timerList struct {
	byDue *btree.BTreeG[timer]
	next  command.Millis
}

type timer struct {
	due   command.Millis
	id    uint64
	owner any
	vhost *vhost // nil if the owner has none
}

func newTimerList() timerList {
	earlier := func(a, b timer) bool { return a.due < b.due || a.due == b.due && a.id < b.id }
	return timerList{next: math.MaxInt64, byDue: btree.NewG(treeDegree, earlier)}
}

func (l *timerList) add(t timer) {
	l.byDue.ReplaceOrInsert(t)
	l.next = min(l.next, t.due)
}

func (l *timerList) remove(t timer) (removed timer) {
	removed, _ = l.byDue.Delete(t)
	l.next = math.MaxInt64
	if first, ok := l.byDue.Min(); ok {
		l.next = first.due
	}
	return removed
}

// set wakes the owner no later than due. current is the owner's record of its timer.
func (t *timers) set(id uint64, current *command.Millis, due command.Millis, owner any) {
	if queue.Earliest(*current, due) != *current {
		t.move(id, current, due, owner)
	}
}

func (t *timers) move(id uint64, current *command.Millis, due command.Millis, owner any) {
	t.clear(id, current)
	*current = due
	added := timer{due, id, owner, vhostOf(owner)}
	added.touchOwner()
	t.add(added)
	if added.vhost != nil {
		added.vhost.timers.add(added)
	}
}

func (t *timers) clear(id uint64, current *command.Millis) {
	if *current == 0 {
		return
	}
	removed := t.remove(timer{due: *current, id: id})
	removed.touchOwner()
	if removed.vhost != nil {
		removed.vhost.timers.remove(removed)
	}
	*current = 0
}

// touchOwner is called as the due time changes, which is in the owner's record.
func (t timer) touchOwner() {
	if owner, ok := t.owner.(imaged); ok {
		owner.touch()
	}
}

func vhostOf(owner any) *vhost {
	switch owner := owner.(type) {
	case *queueState:
		return owner.vhost
	case *exchange:
		return owner.vhost
	case *connection:
		return owner.vhost
	case *channel:
		return owner.connection.vhost
	case *mqttState:
		return owner.vhost
	case *mqttSession:
		return owner.vhost
	default:
		return owner.(*vhost)
	}
}

// runTimersAround is for both ends of an entry. A client's entry leaves the
// timers to its commands, so that it does no work for another vhost.
func (m *Machine) runTimersAround(header command.Header) {
	switch {
	case !m.has(workIsShared):
		m.runTimers(&m.timers.timerList)
	case header.Epoch == 0:
		m.giveTimersTurns()
		m.runTimers(&m.timers.timerList)
	}
}

// runTimersOf is for a command of a vhost, which may be nil.
func (m *Machine) runTimersOf(v *vhost) {
	switch {
	case m.timers.next > m.state.Now:
	case !m.has(workIsShared):
		m.runTimers(&m.timers.timerList)
	case v != nil:
		m.runTimers(&v.timers)
	}
}

// catchUp runs what has fallen due in a vhost ahead of its first command in an entry.
func (m *Machine) catchUp(v *vhost) {
	v.caughtUpIn = m.state.Index
	if v.timers.next <= m.state.Now && m.has(workIsShared) {
		m.startStep()
		m.runTimers(&v.timers)
	}
}

// giveTimersTurns gives each vhost that has something due a part of the budget, starting where the last entry stopped.
func (m *Machine) giveTimersTurns() {
	if m.timers.next > m.state.Now || m.budget <= 0 {
		return
	}
	var due []*vhost
	for v := range m.vhosts.from(m.state.NextTimersTurn) {
		if v.timers.next <= m.state.Now {
			due = append(due, v)
		}
	}
	m.state.NextTimersTurn = ""
	for _, v := range due {
		if m.budget <= 0 {
			m.state.NextTimersTurn = v.Name
			return
		}
		withheld := max(m.budget-m.bounds.work.turn, 0)
		m.grant(-withheld)
		m.runTimers(&v.timers)
		m.grant(withheld)
	}
}

func (m *Machine) runTimers(list *timerList) {
	for list.next <= m.state.Now && m.budget > 0 && m.fault == nil {
		first, ok := list.byDue.Min()
		if !ok {
			return
		}
		m.contention.note(first.vhost, m.state.Now)
		switch owner := first.owner.(type) {
		case *queueState:
			m.timers.clear(owner.ID, &owner.Due)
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
