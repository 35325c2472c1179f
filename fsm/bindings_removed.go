package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// The bindings of a deleted queue or exchange stop counting at once, and leave
// the trees and indexes over the next entries. They are no part of the state
// meanwhile, so replicas need not clear them at the same pace.
const (
	fewBindings              = 16 // are cleared at once
	bindingsForgottenInEntry = 512
)

// bindingSweep goes through the bindings from or to something that has been deleted.
type bindingSweep struct {
	deleted  *destination
	isSource bool
	next     *binding // where it goes on
}

func (b *binding) isRemoved() bool { return b.source.deleted || b.target.isDeleted() }

func (d *destination) isDeleted() bool {
	if d.queue != nil {
		return d.queue.deleted
	}
	return d.exchange.deleted
}

// firstBinding sorts before all that lead to d.
func (d *destination) firstBinding() *binding {
	if d.queue != nil {
		return firstBindingTo(d.queue.Name, false)
	}
	return firstBindingTo(d.exchange.Name, true)
}

// countBinding follows a binding to d into the trees, or out of them.
func (d *destination) countBinding(b *binding, sign int) {
	d.bindings += sign
	switch {
	case d.sources != nil:
		d.sources[b.source] += sign
		if d.sources[b.source] == 0 {
			delete(d.sources, b.source)
		}
	case d.bindings >= fewBindings:
		d.sources = d.countSources(b.source.vhost)
	}
}

func (d *destination) countSources(v *vhost) map[*exchange]int {
	sources, first, left := map[*exchange]int{}, d.firstBinding(), d.bindings
	v.bindings.byDestination.AscendGreaterOrEqual(first, func(b *binding) bool {
		if b.target == d {
			sources[b.source]++
			left--
		}
		return left > 0
	})
	return sources
}

// abandonBindingsFrom is for an exchange that has just been deleted.
func (m *Machine) abandonBindingsFrom(x *exchange) {
	count := x.bindings
	if count == 0 {
		return
	}
	m.discountBindings(x, count)
	first := &binding{BindingInfo: command.BindingInfo{Binding: command.Binding{Source: x.Name}}}
	m.startSweep(x.vhost, bindingSweep{deleted: &x.destination, isSource: true, next: first}, count)
}

// abandonBindingsTo is for a queue or an exchange that has just been deleted.
// It returns the auto-delete exchanges that it left without any binding.
func (m *Machine) abandonBindingsTo(v *vhost, d *destination) (unused []*exchange) {
	if d.bindings == 0 {
		return nil
	}
	sources := d.sources
	if sources == nil {
		sources = d.countSources(v)
	}
	count := 0
	var picking []*exchange
	for source, bindings := range sources {
		if source.deleted {
			continue
		}
		m.charge(1)
		count += bindings
		if m.discountBindings(source, bindings) {
			unused = append(unused, source)
		}
		if source.picksOne {
			m.charge(workPerBinding * bindings)
			picking = append(picking, source)
		}
	}
	// A hash or a draw would go on picking it, and a subscription would hide its session's others.
	for _, source := range picking {
		v.forgetBindingsBetween(source, d)
	}
	sweep := bindingSweep{deleted: d, next: d.firstBinding()}
	if d.queue != nil && d.queue.MQTT != nil {
		m.charge(count)
		v.advance(&sweep, v.bindings.bySource.Len())
	}
	m.startSweep(v, sweep, count)
	sortByName(unused)
	return unused
}

// discountBindings tells whether their source is an auto-delete exchange that has lost its last.
func (m *Machine) discountBindings(source *exchange, count int) bool {
	m.totals.bindings -= count
	m.revision++
	source.bindingRevision = m.revision
	source.bindings -= count
	return source.bindings == 0 && source.AutoDelete
}

// removeBinding removes one binding whose ends both stay, and answers as discountBindings does.
func (m *Machine) removeBinding(v *vhost, b *binding) bool {
	v.forgetBinding(b)
	return m.discountBindings(b.source, 1)
}

func (m *Machine) startSweep(v *vhost, sweep bindingSweep, bindings int) {
	m.charge(workPerBinding * min(bindings, fewBindings))
	v.advance(&sweep, fewBindings)
	if sweep.next != nil {
		v.sweeps = append(v.sweeps, sweep)
		m.withRemovedBindings.put(v.Name, v)
	}
}

// advance looks at so many bindings at most, and tells how many. At its end the sweep has no next.
func (v *vhost) advance(sweep *bindingSweep, most int) int {
	first, tree := sweep.next, v.bindings.byDestination
	if first == nil {
		return 0
	}
	if sweep.isSource {
		tree = v.bindings.bySource
	}
	var seen []*binding
	sweep.next = nil
	tree.AscendGreaterOrEqual(first, func(b *binding) bool {
		if sweep.isSource && b.Source != first.Source || !sweep.isSource && compareDestinations(b, first) != 0 {
			return false
		}
		if len(seen) == most {
			sweep.next = b
			return false
		}
		seen = append(seen, b)
		return true
	})
	for _, b := range seen {
		if b.isRemoved() { // a new object may have the same name by now
			v.forgetBinding(b)
		}
	}
	return len(seen)
}

func (v *vhost) forgetBindingsBetween(source *exchange, d *destination) {
	first := d.firstBinding()
	first.Source = source.Name
	var found []*binding
	v.bindings.byDestination.AscendGreaterOrEqual(first, func(b *binding) bool {
		isBetween := compareDestinations(b, first) == 0 && b.Source == first.Source
		if isBetween {
			found = append(found, b)
		}
		return isBetween
	})
	for _, b := range found {
		v.forgetBinding(b)
	}
}

func (v *vhost) forgetBinding(b *binding) {
	v.bindings.bySource.Delete(b)
	v.bindings.byDestination.Delete(b)
	b.leaveEnds()
}

// leaveEnds is for a binding that has left the trees.
func (b *binding) leaveEnds() {
	if !b.source.deleted {
		b.source.index.Remove(b.RoutingKey, b.Arguments, b.target)
	}
	b.target.countBinding(b, -1)
}

func (m *Machine) forgetRemovedBindings() {
	for left := bindingsForgottenInEntry; left > 0 && m.withRemovedBindings.len() > 0; {
		v := m.withRemovedBindings.first()
		left -= max(v.advance(&v.sweeps[0], left), 1)
		if v.sweeps[0].next == nil {
			v.sweeps = slices.Delete(v.sweeps, 0, 1)
		}
		if len(v.sweeps) == 0 {
			m.withRemovedBindings.remove(v.Name)
		}
	}
}
