package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// vhostDeletion is a vhost on its way out. It has lost its connections and takes
// no new ones. Its queues, sessions and exchanges go in steps, and the deletion is answered after the last.
type vhostDeletion struct {
	Begun bool
	Act   uint64 // its record in the audit trail
}

// deletionBegun is the progress of the command that began one.
const deletionBegun = 1

func (m *Machine) deleteVHost(name string) (existed bool, err *amqp.Error) {
	if m.progress == deletionBegun {
		m.stepDeletion(name)
		return true, nil
	}
	if m.awaitsDeletion(name) {
		return false, nil
	}
	v := m.vhosts.get(name)
	if v == nil {
		return false, nil
	}
	if v.Protected {
		return true, amqp.ChannelError(amqp.PreconditionFailed, "vhost '%s' is protected from deletion", name)
	}
	m.disconnect(fmt.Sprintf("vhost '%s' is deleted", name), func(conn *connection) bool { return conn.vhost == v })
	v.Deletion = vhostDeletion{Begun: true, Act: m.nextAct()}
	m.deleting.put(name, v)
	m.stepDeletion(name)
	return true, nil
}

// stepDeletion is for the command that began it, which is run again until it is through.
func (m *Machine) stepDeletion(name string) {
	if v := m.deleting.get(name); v != nil && !m.continueDeletion(v) {
		m.outcome, m.progress = unfinished, deletionBegun
	}
}

// awaitsDeletion has another command for a vhost run again once that is gone.
func (m *Machine) awaitsDeletion(name string) bool {
	if m.deleting.get(name) == nil {
		return false
	}
	m.charge(m.bounds.work.turn) // or it would be tried hundreds of times in an entry
	m.outcome = unfinished
	return true
}

func (m *Machine) continueDeletion(v *vhost) (through bool) {
	dropped := m.dropped()
	through = m.shrink(v)
	if through {
		m.removeVHost(v)
	}
	m.addToAct(v.Deletion.Act, m.dropped()-dropped)
	return through
}

// shrink does a step, and tells whether what is left of the vhost can go in one.
func (m *Machine) shrink(v *vhost) (isSmall bool) {
	few := max(m.bounds.work.step/workPerObject, len(predeclared))
	for m.has(workIsShared) && v.queues.len()+v.sessionCount()+v.exchanges.len() > few {
		if q := v.queues.first(); q != nil {
			m.removeQueue(q)
		} else if v.sessionCount() > 0 {
			m.dropSession(v.mqtt.sessions.first())
		} else if x := v.firstDeclaredExchange(); x != nil {
			m.removeExchanges(x)
		} else {
			break
		}
		if m.stepIsOver() {
			return false
		}
	}
	return true
}

func (v *vhost) firstDeclaredExchange() *exchange {
	for x := range v.exchanges.all() {
		if x.Name != "" && !strings.HasPrefix(x.Name, "amq.") {
			return x
		}
	}
	return nil
}

func (m *Machine) removeVHost(v *vhost) {
	for q := range v.queues.all() {
		m.dropFromVHost(v, command.DropDeleted, q.held())
		q.deleted = true
		m.timers.clear(q.ID, &q.Due)
		m.dropFeatures(q)
		m.notePages(q)
		m.forgetImage(q)
		m.disown(q)
		q.active, q.HandingOver = nil, false
		for _, c := range slices.Backward(q.consumers) { // that did not fit in the step
			m.removeConsumer(c)
		}
	}
	for x := range v.exchanges.all() {
		m.dropInterceptor(x)
		m.forgetImage(x)
		m.totals.bindings -= x.bindings
	}
	m.dropMQTT(v)
	m.state.Churn.QueuesDeleted += uint64(v.listedQueues)
	m.totals.queues -= v.listedQueues
	m.totals.exchanges -= v.exchanges.len()
	m.charge(v.queues.len() + v.exchanges.len())
	m.timers.clear(v.Usage.TimerID, &v.Usage.Due)
	m.blocked.remove(v.Name)
	m.changingPolicies.remove(v.Name)
	m.withRemovedBindings.remove(v.Name)
	m.deleting.remove(v.Name)
	m.vhosts.remove(v.Name)
}
