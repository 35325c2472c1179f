package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warren-broker/warren/cluster"
)

// faults are what can go wrong. Each returns once it is over, or ctx has ended.
var faults = map[string]func(*fault){
	"crash":         (*fault).crash,
	"crash-write":   (*fault).crashBetweenWrites,
	"blackout":      (*fault).blackout,
	"slow-majority": (*fault).slowMajority,
	"restart":       (*fault).restart,
	"isolate":       (*fault).isolate,
	"cut-links":     (*fault).cutLinks,
	"delay":         (*fault).delay,
	"loss":          (*fault).lose,
	"reset":         (*fault).reset,
	"slow-disk":     (*fault).slowDisk,
}

func faultNames() []string { return slices.Sorted(maps.Keys(faults)) }

// fault is one of them, under way.
type fault struct {
	*world
	ctx     context.Context
	dice    dice
	victim  *host
	lasting time.Duration
}

// causeFaults lets faults overlap, and returns when all are mended.
func (w *world) causeFaults(ctx context.Context, d dice) {
	var underWay sync.WaitGroup
	defer underWay.Wait()
	for len(w.plan.Faults) > 0 && pause(ctx, d.between(0, 2*w.plan.FaultInterval)) {
		name := oneOf(d, w.plan.Faults...)
		f := &fault{world: w, ctx: ctx, dice: d.split()}
		f.victim = w.pickVictim(f.dice)
		// The longest outlasts an epoch.
		f.lasting = f.dice.between(0, oneOf(f.dice, 300*time.Millisecond, 3*time.Second, 3*time.Second, 15*time.Second))
		w.count("faults", 1)
		underWay.Go(func() { faults[name](f) })
	}
}

// pickVictim prefers the leader.
func (w *world) pickVictim(d dice) *host {
	victim, wantsLeader := oneOf(d, w.wantedHosts()...), d.oneIn(2)
	for _, h := range w.hosts {
		if p := h.running(); wantsLeader && p != nil && p.node.Load().Stats().Role == cluster.RoleLeader {
			return h
		}
	}
	return victim
}

func (f *fault) strike(h *host, powerLost bool, when string) {
	p := h.process.Load()
	if p == nil {
		return
	}
	f.note("fault: %s crashes %s, for %v; power lost: %v", h.name, when, f.lasting, powerLost)
	f.count("crashes", 1)
	p.die(f.lasting, powerLost)
}

func (f *fault) crash() { f.strike(f.victim, f.dice.oneIn(2), "now") }

func (f *fault) crashBetweenWrites() {
	powerLost := !f.dice.oneIn(4)
	f.setTrap(func(where string) { f.strike(f.victim, powerLost, "before "+where) })
}

// setTrap often waits for one kind of step, since appends would crowd out the rare ones.
func (f *fault) setTrap(spring func(where string)) {
	t := &trap{skip: f.dice.IntN(30), spring: spring}
	if !f.dice.oneIn(4) {
		t.step, t.skip = oneOf(f.dice, diskSteps...), f.dice.IntN(3)
	}
	d := f.victim.disk
	d.with(func() { d.trap = t })
	<-f.ctx.Done()
	d.with(func() { d.trap = nil })
}

// blackout takes the power from all hosts, between two writes or at the moment of a confirm.
func (f *fault) blackout() {
	downtimes := f.dice.Perm(maxHosts) // any majority may be the first to come back
	strikeAll := func(when string) {
		for _, h := range f.hosts {
			each := *f
			each.lasting = f.lasting * time.Duration(downtimes[h.number]) / maxHosts
			each.strike(h, true, "in a blackout "+when)
		}
	}
	if f.dice.oneIn(2) {
		f.setTrap(func(where string) { strikeAll("before " + f.victim.name + "'s " + where) })
		return
	}
	select {
	case <-f.ledger.confirms:
		strikeAll("at a confirm")
	case <-f.ctx.Done():
	}
}

// slowMajority tests that a confirm waits for a majority's syncs. It slows the disks of one,
// cuts all power at a confirm, and brings those hosts back before the others.
func (f *fault) slowMajority() {
	hosts := f.wantedHosts()
	f.dice.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	slow := hosts[:len(hosts)/2+1]
	for _, h := range slow {
		f.note("fault: syncs on %s are slow", h.name)
		h.disk.with(func() { h.disk.slowSync = 400 * time.Millisecond })
		defer h.disk.with(func() { h.disk.slowSync = 0 })
	}
	pause(f.ctx, 500*time.Millisecond)
	select {
	case <-f.ledger.confirms:
	case <-f.ctx.Done():
		return
	}
	for _, h := range hosts {
		f.lasting = 4 * time.Second
		if slices.Contains(slow, h) {
			f.lasting = 0
		}
		f.strike(h, true, "in a blackout at a confirm")
	}
}

func (f *fault) restart() {
	if p := f.victim.running(); p != nil {
		f.note("fault: %s is stopped, for %v", p.name, f.lasting)
		p.terminate(f.lasting)
	}
}

// harmLinks changes the links that are chosen, and later mends them of all harm.
func (f *fault) harmLinks(what string, chosen func(from, to int) bool, harm func(*link)) {
	var links []*link
	var names []string
	for from := range maxHosts {
		for to := range maxHosts {
			if from != to && chosen(from, to) {
				links, names = append(links, &f.network.links[from][to]), append(names, fmt.Sprint(from, ">", to))
			}
		}
	}
	f.note("fault: %s on %v, for %v", what, names, f.lasting)
	f.network.change(func() {
		for _, l := range links {
			harm(l)
		}
	})
	pause(f.ctx, f.lasting)
	f.note("mended: %v", names)
	f.network.change(func() {
		for _, l := range links {
			*l = link{latency: l.latency}
		}
	})
}

func (f *fault) someLinks(int, int) bool { return f.dice.oneIn(2) }

func cut(l *link) { l.cut = true }

// isolate cuts the victim off, sometimes with another host, in one direction or in both.
func (f *fault) isolate() {
	var inside [maxHosts]bool
	inside[f.victim.number] = true
	inside[f.dice.IntN(maxHosts)] = true
	direction := oneOf(f.dice, "out", "in", "both", "both")
	f.harmLinks("a cut", func(from, to int) bool {
		return inside[from] && !inside[to] && direction != "in" || !inside[from] && inside[to] && direction != "out"
	}, cut)
}

func (f *fault) cutLinks() { f.harmLinks("a cut", func(int, int) bool { return f.dice.oneIn(4) }, cut) }

func (f *fault) delay() {
	delay := oneOf(f.dice, 20*time.Millisecond, 300*time.Millisecond, 3*time.Second)
	f.harmLinks(fmt.Sprint("delays of up to ", delay), f.someLinks, func(l *link) { l.delay = delay })
}

func (f *fault) lose() {
	loss := oneOf(f.dice, 0.02, 0.2, 0.5)
	f.harmLinks(fmt.Sprint("a loss of ", loss), f.someLinks, func(l *link) { l.loss = loss })
}

// reset comes while a publish is on its way.
func (f *fault) reset() {
	select {
	case <-f.ledger.publishes:
		pause(f.ctx, f.dice.between(0, f.plan.MostLatency))
		f.note("fault: the connections of %s are reset", f.victim.name)
		f.network.reset(f.victim.number)
	case <-f.ctx.Done():
	}
}

// slowDisk stays below the time after which a node gives its disk up.
func (f *fault) slowDisk() {
	d, slow := f.victim.disk, oneOf(f.dice, 200*time.Millisecond, 2*time.Second)
	f.note("fault: a sync on %s takes up to %v, for %v", f.victim.name, slow, f.lasting)
	d.with(func() { d.slowSync = slow })
	pause(f.ctx, f.lasting)
	d.with(func() { d.slowSync = 0 })
}
