package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// gate is the state of an exchange that may stop a message: to drop it as a
// repeat, or to hold it for a delay.
type gate struct {
	gateRecord
	limits queue.WindowLimits
	window queue.Window
	held   queue.Schedule
}

type gateRecord struct {
	ID         uint64 // of its timer; 0 until it has held a message
	Due        command.Millis
	LastNumber uint64
	Totals     command.ExtensionCounts
}

// passage is what the message that was last routed met at gates. Routing only
// notes that, and place acts on it.
type passage struct {
	gated   bool
	holders []*exchange // will hold it
	repeats []*exchange // have seen its key
	windows []*exchange // have not
}

func (p *passage) reset() {
	if p.gated {
		*p = passage{holders: p.holders[:0], repeats: p.repeats[:0], windows: p.windows[:0]}
	}
}

func (x *exchange) applyGate() {
	limits := queue.Sources{Arguments: x.Arguments, Policy: x.policy.definition()}.Window(x.Type == routing.DeduplicatingType)
	if !x.Gated && limits.Size == 0 && x.Type != routing.DelayedType {
		return
	}
	if x.gate == nil {
		x.gate, x.Gated = new(gate), true
	}
	x.gate.limits = limits
	if limits.Size == 0 {
		x.gate.window = queue.Window{}
	}
}

// route finds the queues for the router's message, and changes no state. The
// gate of releasing, if there is one, has been passed already.
func (m *Machine) route(first *exchange, a *arrival, releasing *exchange) []*queueState {
	m.passage.reset()
	return m.router.walk(first, func(x *exchange) bool { return x == releasing || m.passes(x, a) })
}

func (m *Machine) passes(x *exchange, a *arrival) bool {
	p, g := &m.passage, x.gate
	if _, hasKey := m.keyOf(a, g.limits); hasKey {
		p.gated = true
		if m.isRepeat(a, &g.window, g.limits) {
			p.repeats = append(p.repeats, x)
			return false
		}
		p.windows = append(p.windows, x)
	}
	if x.Type == routing.DelayedType && m.delayOf(a) != 0 {
		p.gated, p.holders = true, append(p.holders, x)
		return false
	}
	return true
}

// unroutable tells whether the message that was last routed, to these queues, went nowhere.
func (m *Machine) unroutable(queues []*queueState) bool {
	return len(queues) == 0 && len(m.passage.holders)+len(m.passage.repeats) == 0
}

// copies counts the places that the message that was last routed would take:
// in these queues, and in delayed exchanges.
func (m *Machine) copies(queues []*queueState) int { return len(queues) + len(m.passage.holders) }

// fullHolder is the first by name of the exchanges that have no room to hold it, or nil.
func (m *Machine) fullHolder() (first *exchange) {
	for _, x := range m.passage.holders {
		if !m.canHold(x, 1) && (first == nil || x.Name < first.Name) {
			first = x
		}
	}
	return first
}

// place gives the message that was last routed to its queues and holders, and
// tells whether all took it.
func (m *Machine) place(a *arrival, queues []*queueState) bool {
	taken, p := true, &m.passage
	for _, q := range queues {
		taken = m.enqueue(q, a) && taken
	}
	if !p.gated {
		return taken
	}
	sortByName(p.holders) // they may take ids, and routing finds them in any order
	for _, x := range p.holders {
		taken = m.holdBack(x, a) && taken
	}
	for _, x := range p.repeats {
		m.countRepeat(&x.gate.Totals)
		m.dropFromExchange(x, command.DropRepeat, 1)
	}
	// The publisher of a refused or returned message must be able to send it again.
	if taken && !m.unroutable(queues) {
		for _, x := range p.windows {
			m.remember(a, &x.gate.window, x.gate.limits)
		}
	}
	return taken
}

// dropGate is for an exchange that has been deleted.
func (m *Machine) dropGate(x *exchange) {
	if g := x.gate; g != nil {
		m.dropFromVHost(x.vhost, command.DropDeleted, g.held.Len())
		m.totals.held -= g.held.Len()
		m.timers.clear(g.ID, &g.Due)
		*g = gate{}
	}
}

func (g *gate) freeze() *gate {
	if g == nil {
		return nil
	}
	return &gate{gateRecord: g.gateRecord, window: g.window.Freeze(), held: g.held.Freeze()}
}

func (g *gate) encode(w wire.StreamWriter) {
	w.Record(&g.gateRecord)
	g.window.Encode(w)
	g.held.Encode(w)
}

func (r *restorer) gate(x *exchange) {
	g := x.gate
	r.in.Record(&g.gateRecord)
	g.window.Decode(r.in)
	g.held.Decode(r.in)
	r.totals.held += g.held.Len()
	r.restoreTimer(g.ID, &g.Due, x)
}
