package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// interceptor is the state of an exchange that may stop a message: to drop it as a
// repeat, or to hold it for a delay.
type interceptor struct {
	interceptorRecord
	limits queue.WindowLimits
	window queue.Window
	held   queue.Schedule
}

type interceptorRecord struct {
	ID         uint64 // of its timer; 0 until it has held a message
	Due        command.Millis
	LastNumber uint64
	Totals     command.ExtensionCounts
}

// interceptions is what the message that was last routed met at interceptors. Routing only
// notes that, and place acts on it.
type interceptions struct {
	any     bool
	holders []*exchange // will hold it
	repeats []*exchange // have seen its key
	windows []*exchange // have not
}

func (p *interceptions) reset() {
	if p.any {
		*p = interceptions{holders: p.holders[:0], repeats: p.repeats[:0], windows: p.windows[:0]}
	}
}

func (x *exchange) applyInterceptor() {
	limits := queue.Sources{Arguments: x.Arguments, Policy: x.policy.forExchangeWindow()}.Window(x.Type == routing.DeduplicatingType)
	if !x.Intercepts && limits.Size == 0 && x.Type != routing.DelayedType {
		return
	}
	x.touch()
	if x.interceptor == nil {
		x.interceptor, x.Intercepts = new(interceptor), true
	}
	x.interceptor.limits = limits
	if limits.Size == 0 {
		x.interceptor.window = queue.Window{}
	}
}

// forExchangeWindow leaves out a policy for all kinds of object that asks for no
// window. Its queues free each key, which an exchange in front of them would keep.
func (p *policy) forExchangeWindow() amqp.Table {
	if p != nil && p.FollowsTypes && p.ApplyTo == "all" && (queue.Sources{Policy: p.Definition}).FeatureSettings().Windowless {
		return nil
	}
	return p.definition()
}

// route finds the queues for the router's message, and changes no state. The
// interceptor of releasing, if there is one, has been passed already.
func (m *Machine) route(first *exchange, a *arrival, releasing *exchange) []*queueState {
	m.interceptions.reset()
	m.router.message.Seed = a.Message.Extent.Index<<32 | uint64(a.Message.Extent.Offset)
	queues := m.router.walk(first, func(x *exchange) bool { return x == releasing || m.passes(x, a) })
	m.charge(m.router.steps / 2)
	return queues
}

func (m *Machine) passes(x *exchange, a *arrival) bool {
	p, g := &m.interceptions, x.interceptor
	if _, hasKey := m.keyOf(a, g.limits); hasKey {
		p.any = true
		if m.isRepeat(a, &g.window, g.limits) {
			p.repeats = append(p.repeats, x)
			return false
		}
		p.windows = append(p.windows, x)
	}
	if x.Type == routing.DelayedType && m.delayOf(a) != 0 {
		p.any, p.holders = true, append(p.holders, x)
		return false
	}
	return true
}

// unroutable tells whether the message that was last routed, to these queues, went nowhere.
func (m *Machine) unroutable(queues []*queueState) bool {
	return len(queues) == 0 && len(m.interceptions.holders)+len(m.interceptions.repeats) == 0
}

// copies counts the places that the message that was last routed would take:
// in these queues, and in delayed exchanges.
func (m *Machine) copies(queues []*queueState) int { return len(queues) + len(m.interceptions.holders) }

// fullHolder is the first by name of the exchanges that have no room to hold it, or nil.
func (m *Machine) fullHolder() (first *exchange) {
	for _, x := range m.interceptions.holders {
		if !m.canHold(x, 1) && (first == nil || x.Name < first.Name) {
			first = x
		}
	}
	return first
}

// place gives the message that was last routed to its queues and holders, and
// tells whether all took it.
func (m *Machine) place(a *arrival, queues []*queueState) bool {
	taken, p := true, &m.interceptions
	for _, q := range queues {
		taken = m.enqueue(q, a) && taken
	}
	if !p.any {
		return taken
	}
	sortByName(p.holders) // they may take ids, and routing finds them in any order
	for _, x := range p.holders {
		taken = m.holdBack(x, a) && taken
	}
	for _, x := range p.repeats {
		x.touch()
		m.countRepeat(&x.interceptor.Totals)
		m.dropFromExchange(x, command.DropRepeat, 1)
	}
	// The publisher of a refused or returned message must be able to send it again.
	if taken && !m.unroutable(queues) {
		for _, x := range p.windows {
			x.touch()
			m.remember(a, &x.interceptor.window, x.interceptor.limits)
		}
	}
	return taken
}

// dropInterceptor is for an exchange that has been deleted.
func (m *Machine) dropInterceptor(x *exchange) {
	if g := x.interceptor; g != nil {
		m.dropFromVHost(x.vhost, command.DropDeleted, g.held.Len())
		m.totals.held -= g.held.Len()
		m.store(x.vhost, -g.storedBytes())
		m.timers.clear(g.ID, &g.Due)
		*g = interceptor{}
	}
}

func (g *interceptor) freeze() *interceptor {
	if g == nil {
		return nil
	}
	return &interceptor{interceptorRecord: g.interceptorRecord, window: g.window.Freeze(), held: g.held.Freeze()}
}

func (g *interceptor) encode(w wire.StreamWriter) {
	w.Record(&g.interceptorRecord)
	g.window.Encode(w)
	g.held.Encode(w)
}

func (r *restorer) interceptor(x *exchange) {
	g := x.interceptor
	r.in.Record(&g.interceptorRecord)
	g.window.Decode(r.in)
	g.held.Decode(r.in)
	r.totals.held += g.held.Len()
	r.store(x.vhost, g.storedBytes())
	r.restoreTimer(g.ID, &g.Due, x)
}

func (x *exchange) extensions() (info command.ExchangeExtensions) {
	if g := x.interceptor; g != nil {
		info = command.ExchangeExtensions{Held: int64(g.held.Len()), HeldBytes: g.held.Bytes(), Window: windowInfo(&g.window, g.limits), Totals: g.Totals}
	}
	return info
}
