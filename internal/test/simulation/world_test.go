package simulation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/command"
)

// patience is how long the cluster has for each step, once the faults have stopped.
const patience = time.Minute

// plan is what a seed has chosen for the whole of its run.
type plan struct {
	Seed     uint64
	Nodes    int
	Upgrades bool // the founders have the previous machine version
	Resizes  bool

	Faults                   []string
	FaultInterval, FaultTime time.Duration

	LeastLatency, MostLatency time.Duration // each way
	PublishInterval           time.Duration

	SegmentBytes, SnapshotEveryBytes, TrailingLogBytes int64
}

// newPlan leaves out about half of the faults, since one kind can hide what another would show.
func newPlan(seed uint64) plan {
	d := newDice(seed)
	p := plan{
		Seed: seed, Nodes: oneOf(d, 1, 3, 3, 3, 3, 5), Upgrades: d.oneIn(3), Resizes: d.oneIn(3),
		Faults:        slices.DeleteFunc(faultNames(), func(string) bool { return d.oneIn(2) }),
		FaultInterval: oneOf(d, 2*time.Second, 5*time.Second, 10*time.Second), FaultTime: 80 * time.Second,
		MostLatency:     oneOf(d, 200*time.Microsecond, time.Millisecond, 5*time.Millisecond, 20*time.Millisecond, 150*time.Millisecond),
		PublishInterval: oneOf(d, 500*time.Millisecond, 1500*time.Millisecond),
		SegmentBytes:    oneOf[int64](d, 8<<10, 32<<10, 128<<10), SnapshotEveryBytes: oneOf[int64](d, 16<<10, 64<<10, 512<<10),
		TrailingLogBytes: oneOf[int64](d, 1, 16<<10, 256<<10),
	}
	p.LeastLatency = p.MostLatency / 4
	return p
}

// world is one run: the hosts, their network, and what the clients have seen.
type world struct {
	*history
	plan    plan
	ctx     context.Context // ends with the run, or at its first finding
	network *network
	hosts   []*host
	ledger  *ledger

	founded   atomic.Bool // empty nodes then only join
	calm      atomic.Bool // the faults have stopped
	processes sync.WaitGroup
}

// outcome is what is left of a run.
type outcome struct {
	simulated time.Duration
	findings  []string
	counts    map[string]int
}

// simulate must run in a synctest bubble.
func simulate(p plan, file *os.File) outcome {
	ctx, stop := context.WithCancel(context.Background())
	d := newDice(p.Seed).split()
	w := &world{plan: p, ctx: ctx, network: newNetwork(d.split(), p.LeastLatency, p.MostLatency)}
	w.history = &history{began: time.Now(), file: file, stop: stop, counts: map[string]int{}}
	w.ledger = newLedger(w.history)
	w.note("%+v", p)
	for number := range maxHosts {
		w.hosts = append(w.hosts, w.newHost(number, d.split()))
	}
	for _, h := range w.hosts {
		w.processes.Go(func() { h.supervise(ctx) })
	}
	w.run(d)
	simulated := w.now()
	stop()
	w.processes.Wait()
	time.Sleep(time.Minute) // for the timers of the dead
	for _, h := range w.hosts {
		h.disk.wipe()
	}
	return outcome{simulated, w.findings, w.counts}
}

func (w *world) newHost(number int, d dice) *host {
	h := &host{world: w, number: number, name: fmt.Sprint("n", number), disk: newDisk(d)}
	h.wanted.Store(number < w.plan.Nodes)
	h.build.Store(command.MachineVersion)
	if w.plan.Upgrades && h.wanted.Load() {
		h.build.Store(command.MachineVersion - 1)
	}
	return h
}

// run has faults from the first moment, so that they reach the founding too.
func (w *world) run(d dice) {
	faultDice, clientDice := d.split(), d.split()
	o := &operator{world: w, dice: d.split(), size: w.plan.Nodes}
	faulty, calm := context.WithTimeout(w.ctx, w.plan.FaultTime)
	defer calm()
	var faults, clients sync.WaitGroup
	faults.Go(func() {
		w.causeFaults(faulty, faultDice)
		<-faulty.Done()
		w.note("the faults have stopped")
		w.calm.Store(true)
	})
	o.awaitMembers()
	w.founded.Store(true)
	w.insist("the queues are declared", func() error { return o.call(declareTopology) })
	busy, rest := context.WithCancel(w.ctx)
	w.startClients(busy, &clients, clientDice)
	o.work(faulty)
	faults.Wait()

	for _, h := range o.oldMembers() {
		o.install(h, command.MachineVersion)
	}
	o.awaitMembers()
	pause(w.ctx, 3*time.Second)
	rest()
	clients.Wait()
	w.checkEnd(o)
}

// checkEnd has each member serve, and then accounts for every message.
func (w *world) checkEnd(o *operator) {
	for _, h := range o.members() {
		w.insist(h.name+" confirms a publish", func() error { return w.through(h, w.publishOne) })
	}
	w.insist("the machine version has risen", func() error {
		return o.call(func(_ context.Context, n *cluster.Node) error {
			if version := versionAt(n); version != command.MachineVersion {
				return fmt.Errorf("it is %d", version)
			}
			return nil
		})
	})
	compareAll := func(ctx context.Context, n *cluster.Node) error {
		answers, err := w.compareHashes(ctx, n)
		if err == nil && answers != o.size {
			return fmt.Errorf("%d of %d have answered", answers, o.size)
		}
		return err
	}
	w.insist("all replicas give their hash", func() error { return o.call(compareAll) })
	var queues map[string]command.QueueInfo
	w.insist("the queues are empty", func() error {
		return w.drain(oneOf(o.dice, o.members()...), &queues)
	})
	if w.ctx.Err() == nil {
		w.ledger.balance(queues)
	}
}

func (w *world) wantedHosts() []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !h.wanted.Load() })
}

var errDown = errors.New("the node is down")

// through calls a host's node, for a limited time and only while that lives.
func (w *world) through(h *host, do func(context.Context, *cluster.Node) error) error {
	p := h.running()
	if p == nil {
		return errDown
	}
	ctx, cancel := context.WithTimeout(p.serving, callTimeout)
	defer cancel()
	return do(ctx, p.node.Load())
}

// insist tries until it succeeds. Once the faults have stopped, that must be soon.
func (w *world) insist(what string, try func() error) {
	for since := time.Now(); w.ctx.Err() == nil; pause(w.ctx, 250*time.Millisecond) {
		err := try()
		switch {
		case err == nil:
			return
		case !w.calm.Load():
			since = time.Now()
		case time.Since(since) > patience:
			w.describeNodes()
			w.found("no progress: waited %v without faults until %s: %v", patience, what, err)
		}
	}
}

func (w *world) describeNodes() {
	for _, h := range w.hosts {
		if p := h.running(); p != nil {
			w.note("%s: ready: %v; %+v", h.name, p.node.Load().Ready(), p.node.Load().Stats())
		}
	}
}

func versionAt(n *cluster.Node) (version uint32) {
	n.Query(func(v command.View) { version = v.Cluster().MachineVersion })
	return version
}
