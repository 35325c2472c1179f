package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/command"
)

const callTimeout = 15 * time.Second

// operator does one task at a time, amid the faults, and sees each through.
type operator struct {
	*world
	dice dice
	size int // the members are the first hosts
}

// work begins tasks until faulty ends.
func (o *operator) work(faulty context.Context) {
	for pause(faulty, o.dice.between(2*time.Second, 10*time.Second)) {
		switch roll := o.dice.IntN(10); {
		case len(o.oldMembers()) > 0 && roll < 7:
			o.changeBuild()
		case o.plan.Resizes && roll < 4:
			o.resize(oneOf(o.dice, 1, 3, 3, 5))
		case o.plan.Resizes && roll < 5:
			o.replaceDisk()
		case roll < 8:
			_ = o.call(func(ctx context.Context, n *cluster.Node) error { // the faults may defeat it
				_, err := o.compareHashes(ctx, n)
				return err
			})
		default:
			o.note("operator: transfer the lead")
			_ = o.call(func(ctx context.Context, n *cluster.Node) error { // likewise
				_, err := n.TransferLeadership(ctx, "")
				return err
			})
		}
	}
}

func (o *operator) members() []*host { return o.hosts[:o.size] }

// call makes one try, through any node.
func (o *operator) call(do func(context.Context, *cluster.Node) error) error {
	return o.through(oneOf(o.dice, o.members()...), do)
}

func (o *operator) oldMembers() []*host {
	return slices.DeleteFunc(slices.Clone(o.members()), func(h *host) bool { return h.build.Load() == command.MachineVersion })
}

// changeBuild upgrades a member, or takes one back while another still holds the version down.
func (o *operator) changeBuild() {
	old := o.oldMembers()
	if h := oneOf(o.dice, o.members()...); !slices.Contains(old, h) && o.dice.oneIn(3) {
		o.install(h, old[0].build.Load())
		return
	}
	o.install(oneOf(o.dice, old...), command.MachineVersion)
}

func (o *operator) install(h *host, build uint32) {
	o.note("operator: give %s a build with machine version %d", h.name, build)
	h.build.Store(build)
	if p := h.process.Load(); p != nil {
		p.terminate(o.dice.between(0, 3*time.Second))
	}
}

func (o *operator) resize(size int) {
	o.note("operator: resize from %d to %d", o.size, size)
	o.count("resizes", 1)
	for _, h := range o.hosts[size:] {
		h.removable.Store(true)
	}
	o.size = min(o.size, size)
	o.insist("the cluster is resized", func() error {
		return o.call(func(ctx context.Context, n *cluster.Node) error {
			_, err := n.Resize(ctx, size)
			return err
		})
	})
	o.size = size
	for _, h := range o.hosts[size:] {
		h.wanted.Store(false)
		h.build.Store(command.MachineVersion)
		if p := h.process.Load(); p != nil {
			p.kill(0)
		}
	}
	for _, h := range o.members() {
		h.wanted.Store(true)
	}
	o.awaitMembers()
	for _, h := range o.members() {
		h.removable.Store(false)
	}
}

// replaceDisk loses all of one member's data, which a cluster of three or more must bear.
func (o *operator) replaceDisk() {
	if o.size < 3 {
		return
	}
	o.awaitMembers()
	h := oneOf(o.dice, o.members()...)
	o.note("operator: replace the disk of %s", h.name)
	o.count("disks replaced", 1)
	h.process.Load().kill(time.Second)
	h.disk.wipe()
	o.awaitMembers()
}

// awaitMembers waits until just the wanted hosts are members, and each is ready, which takes a vote.
func (o *operator) awaitMembers() {
	for _, h := range o.members() {
		o.insist(h.name+" is a ready member", func() error {
			return o.through(h, func(ctx context.Context, n *cluster.Node) error {
				if err := n.CatchUp(ctx); err != nil {
					return err
				}
				if s := n.Stats(); s.Members != o.size || s.Voters != o.size {
					return fmt.Errorf("it counts %d members and %d voters, not %d", s.Members, s.Voters, o.size)
				}
				return n.Ready()
			})
		})
	}
}

// compareHashes returns how many replicas have answered.
func (w *world) compareHashes(ctx context.Context, n *cluster.Node) (int, error) {
	index, hashes, err := n.Hashes(ctx)
	if len(slices.Compact(slices.Sorted(maps.Values(hashes)))) > 1 {
		w.found("the replicas differ at entry %d: %v", index, hashes)
	}
	return len(hashes), err
}
