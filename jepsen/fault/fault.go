// Package fault breaks a lab's clusters, on a schedule that follows from a seed.
//
// To add a fault, write a function that injects it, and list it in All.
// It may import check, lab and the name of the latest release.
package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/lab"
)

// Layer is what a fault breaks. A round has at most one fault of each, so
// faults that destroy data never reach more than a minority.
type Layer string

// The layers.
const (
	Routes    Layer = "routes"
	Links     Layer = "links"
	Processes Layer = "processes"
	Data      Layer = "data"
	Clocks    Layer = "clocks"
	Sites     Layer = "sites"
	Builds    Layer = "builds"
)

// Fault is one way to break a cluster.
type Fault struct {
	Name    string
	Layer   Layer
	Inject  func(Target) (Injury, error)
	When    lab.Condition
	AtLeast time.Duration // for one that shows nothing if it is shorter
}

// All lists the faults.
var All = []Fault{
	{Name: "cut-leader", Layer: Routes, Inject: cutLeader},
	{Name: "halves", Layer: Routes, Inject: halves},
	{Name: "bridge", Layer: Routes, Inject: bridge},
	{Name: "ring", Layer: Routes, Inject: ring},
	{Name: "one-way", Layer: Routes, Inject: oneWay},
	{Name: "strand", Layer: Routes, Inject: strand, AtLeast: time.Second},
	{Name: "loss", Layer: Links, Inject: loss},
	{Name: "delay", Layer: Links, Inject: delay},
	{Name: "kill", Layer: Processes, Inject: kill(Target.one)},
	{Name: "kill-all", Layer: Processes, Inject: kill(Target.all)},
	{Name: "kill-leaders", Layer: Processes, Inject: kill(Target.leaders)},
	{Name: "restart", Layer: Processes, Inject: restart},
	{Name: "move-leader", Layer: Processes, Inject: moveLeader},
	{Name: "pause", Layer: Processes, Inject: pause},
	{Name: "power", Layer: Processes, Inject: power(Target.one)},
	{Name: "power-all", Layer: Processes, Inject: power(Target.all)},
	{Name: "full-disk", Layer: Data, Inject: fullDisk},
	{Name: "slow-fsync", Layer: Data, Inject: slowSync},
	{Name: "stall-disks", Layer: Data, Inject: stallDisks, AtLeast: stallTime},
	{Name: "failing-fsync", Layer: Data, Inject: failingSync},
	{Name: "flip-bits", Layer: Data, Inject: damage(flipBit)},
	{Name: "truncate", Layer: Data, Inject: damage(truncate)},
	{Name: "wipe", Layer: Data, Inject: wipe},
	// The released build does not notice an older copy.
	{Name: "old-folder", Layer: Data, Inject: oldFolder, When: lab.Condition{Never: lab.HalfUpgraded}, AtLeast: copyAge},
	{Name: "old-volume", Layer: Data, Inject: oldVolume, When: lab.Condition{Never: lab.HalfUpgraded}, AtLeast: copyAge},
	{Name: "grow", Layer: Data, Inject: grow},
	{Name: "shrink", Layer: Data, Inject: shrink},
	{Name: check.ClockFault, Layer: Clocks, Inject: jumpClocks},
	{Name: "cut-sites", Layer: Sites, Inject: cutSites, When: lab.Condition{Only: lab.TwoSites}},
	{Name: "swap-builds", Layer: Builds, Inject: swapBuilds, When: lab.Condition{Only: lab.HalfUpgraded}},
}

// Names lists the faults' names.
func Names() (names []string) {
	for _, f := range All {
		names = append(names, f.Name)
	}
	return names
}

// Select returns the named faults, or all for nil.
func Select(names []string) []Fault {
	return slices.DeleteFunc(slices.Clone(All), func(f Fault) bool { return names != nil && !slices.Contains(names, f.Name) })
}

// Injury is a fault in force. An error from injecting or healing it is the suite's own.
type Injury struct {
	Note string
	Heal func() error

	Repairs []Repair
}

// Repair is a step of an operator's work once the round is healed.
// It is tried until it succeeds, within the time allowed for recovery.
type Repair func(context.Context) error

// Target is the cluster to break, and the only source of a fault's choices.
type Target struct {
	*lab.Cluster
	*rand.Rand
	Lab *lab.Lab
}

func (t Target) shuffled() []*lab.Node {
	nodes := t.Members()
	t.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

// ranked is shuffled, with the leader first at least half of the time.
func (t Target) ranked() []*lab.Node {
	nodes := t.shuffled()
	if leader := slices.Index(nodes, t.Leader()); t.IntN(2) == 0 {
		nodes[0], nodes[leader] = nodes[leader], nodes[0]
	}
	return nodes
}

func (t Target) one() []*lab.Node { return t.ranked()[:1] }

func (t Target) all() []*lab.Node { return t.shuffled() }

func (t Target) minority() []*lab.Node {
	nodes := t.ranked()
	return nodes[:1+t.IntN((len(nodes)-1)/2)]
}

func (t Target) some() []*lab.Node {
	nodes := t.ranked()
	return nodes[:1+t.IntN(len(nodes))]
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func each(nodes []*lab.Node, do func(*lab.Node) error) (err error) {
	for _, n := range nodes {
		err = errors.Join(err, do(n))
	}
	return err
}

// afflict does the same to several nodes, and gathers the undoing.
func afflict(nodes []*lab.Node, how string, do func(*lab.Node) (undo func() error, err error)) (Injury, error) {
	undo := map[*lab.Node]func() error{}
	err := each(nodes, func(n *lab.Node) (err error) {
		undo[n], err = do(n)
		return err
	})
	return Injury{
		Note: fmt.Sprintf("%v %s", nodes, how),
		Heal: func() error { return each(nodes, func(n *lab.Node) error { return undo[n]() }) },
	}, err
}

func infallible(do func()) func() error {
	return func() error {
		do()
		return nil
	}
}
