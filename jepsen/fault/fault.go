// Package fault breaks a lab's clusters, on a schedule that follows from a seed.
//
// To add a fault, write a function that injects it, and list it in All.
// It may import check and lab.
package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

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
)

// Fault is one way to break a cluster.
type Fault struct {
	Name   string
	Layer  Layer
	Inject func(Target) (Injury, error)
}

// All lists the faults.
var All = []Fault{
	{"cut-leader", Routes, cutLeader},
	{"halves", Routes, halves},
	{"bridge", Routes, bridge},
	{"ring", Routes, ring},
	{"one-way", Routes, oneWay},
	{"loss", Links, loss},
	{"delay", Links, delay},
	{"kill", Processes, kill(Target.one)},
	{"kill-all", Processes, kill(Target.all)},
	{"kill-leaders", Processes, kill(Target.leaders)},
	{"restart", Processes, restart},
	{"move-leader", Processes, moveLeader},
	{"pause", Processes, pause},
	{"power", Processes, power(Target.one)},
	{"power-all", Processes, power(Target.all)},
	{"full-disk", Data, fullDisk},
	{"slow-fsync", Data, slowSync},
	{"failing-fsync", Data, failingSync},
	{"flip-bits", Data, damage(flipBit)},
	{"truncate", Data, damage(truncate)},
	{"wipe", Data, wipe},
	{"grow", Data, grow},
	{"shrink", Data, shrink},
	{check.ClockFault, Clocks, jumpClocks},
	{"cut-sites", Sites, cutSites},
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
	Sites []*lab.Cluster // all of the lab's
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
