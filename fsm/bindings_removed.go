package fsm

import "slices"

// The bindings of a deleted queue or exchange stop counting at once, and leave
// the trees and indexes over the next entries. They are no part of the state
// meanwhile, so replicas need not clear them at the same pace.
const bindingsForgottenInEntry = 1024

// abandonBindings returns the auto-delete exchanges that it left without any.
func (m *Machine) abandonBindings(v *vhost, doomed []*binding) (unused []*exchange) {
	m.charge(len(doomed) / 16)
	for _, b := range doomed {
		if m.discountBinding(b) {
			unused = append(unused, b.source)
		}
		// A hash would go on picking it, and a subscription would hide its session's others.
		if len(doomed) < 16 || b.source.isHashed || b.target.queue != nil && b.target.queue.MQTT != nil {
			v.forgetBinding(b)
		}
	}
	if len(doomed) >= 16 {
		v.removedBindings = append(v.removedBindings, doomed)
		m.withRemovedBindings.put(v.Name, v)
	}
	return unused
}

// discountBinding tells whether its source is an auto-delete exchange that has lost its last.
func (m *Machine) discountBinding(b *binding) bool {
	b.removed = true
	m.totals.bindings--
	m.revision++
	b.source.bindingRevision = m.revision
	b.source.bindings--
	return b.source.bindings == 0 && b.source.AutoDelete
}

// forgetBinding leaves a binding alone that has since been made between new objects with the same names.
func (v *vhost) forgetBinding(b *binding) {
	if b.forgotten {
		return
	}
	b.forgotten = true
	if !b.source.deleted {
		b.source.index.Remove(b.RoutingKey, b.Arguments, b.target)
	}
	if current, _ := v.bindings.bySource.Get(b); current == b {
		v.bindings.bySource.Delete(b)
		v.bindings.byDestination.Delete(b)
	}
}

func (m *Machine) forgetRemovedBindings() {
	for left := bindingsForgottenInEntry; left > 0 && m.withRemovedBindings.len() > 0; {
		v := m.withRemovedBindings.first()
		oldest := v.removedBindings[0]
		step := min(left, len(oldest))
		for _, b := range oldest[:step] {
			v.forgetBinding(b)
		}
		left -= step
		v.removedBindings[0] = oldest[step:]
		if step == len(oldest) {
			v.removedBindings = slices.Delete(v.removedBindings, 0, 1)
		}
		if len(v.removedBindings) == 0 {
			m.withRemovedBindings.remove(v.Name)
		}
	}
}

func (d *destination) isDeleted() bool {
	if d.queue != nil {
		return d.queue.deleted
	}
	return d.exchange.deleted
}
