package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// vhostDeletion is a vhost on its way out. It has lost its connections and takes
// no new ones. Its queues and exchanges go in steps, and the deletion is answered after the last.
type vhostDeletion struct {
	Begun bool
	Act   uint64 // its record in the audit trail
}

// deletionBegun is the progress of the command that began one.
const deletionBegun = 1

func (m *Machine) deleteVHost(name string) (existed bool, err *amqp.Error) {
	if m.awaitsDeletion(name) || m.progress == deletionBegun {
		return m.progress == deletionBegun, nil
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
	if m.awaitsDeletion(name) {
		m.progress = deletionBegun
	}
	return true, nil
}

// awaitsDeletion does a step of a vhost's deletion, if one has begun. While
// more are needed, the command that asks is to be run again.
func (m *Machine) awaitsDeletion(name string) bool {
	v := m.deleting.get(name)
	if v == nil || m.continueDeletion(v) {
		return false
	}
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
	for m.has(workIsShared) && v.queues.len()+v.exchanges.len() > few {
		if q := v.queues.first(); q != nil {
			m.removeQueue(q)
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

