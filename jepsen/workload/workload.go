// Package workload drives a lab's clusters with AMQP clients, and records what they see.
//
// To add a workload, write a function that returns its Plan, and list it in All.
// It may import check, history and lab.
package workload

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// Workload is one way to use the broker.
type Workload struct {
	Name string

	// Plan may found further clusters in the lab. Faults strike those too.
	Plan func(Env) (Plan, error)
}

// All lists the workloads.
var All = []Workload{
	{"work", workQueue},
	{"ordered", orderedQueue},
	{"fan-out", fanOut},
	{"transactions", transactions},
	{"ttl", expiry},
	{"exclusive", exclusiveQueues},
	{"declares", racingDeclares},
	{"delayed", delayedPublish},
	{"retry", retries},
	{"dedup", deduplication},
	{"stream", stream},
	{"archive", archive},
	{"hash", consistentHash},
	{"redrive", redrive},
	{twoSites, federation},
}

// twoSites runs only when it is named, as it needs a second cluster.
const twoSites = "federation"

// Names lists the workloads' names.
func Names() (names []string) {
	for _, w := range All {
		names = append(names, w.Name)
	}
	return names
}

// Select returns the named workloads, or for nil all that need only one site.
func Select(names []string) []Workload {
	return slices.DeleteFunc(slices.Clone(All), func(w Workload) bool {
		if names == nil {
			return w.Name == twoSites
		}
		return !slices.Contains(names, w.Name)
	})
}

// Plan is a workload's part in one run.
type Plan struct {
	// Setup and Finish, if set, run on a healthy cluster before and after the clients.
	// Each is tried until it succeeds.
	Setup  func(*amqp.Channel) error
	Finish func(context.Context) error

	// Each client runs in a goroutine of its own until its context ends.
	Clients []func(context.Context)

	// Checkers see the workload's operations and the suite's own.
	Checkers []check.Checker

	// A run must confirm MinPerSecond operations of the kind Counted, over its length.
	Counted      history.Kind
	MinPerSecond float64
}

// Env is what a workload's clients work with. A copy with another Cluster serves a second site.
type Env struct {
	Name     string
	Lab      *lab.Lab
	Cluster  *lab.Cluster
	Recorder *history.Recorder
	Pace     *Pace
}

func (e Env) now() time.Duration { return e.Recorder.Now() }

func (e Env) record(op history.Op) {
	op.Workload = e.Name
	e.Recorder.Add(op)
}

// rushFactor shortens pauses during a rush.
const rushFactor = 12

// Pace keeps the load light, except for a rush just before a fault, which
// should find operations in flight.
type Pace struct {
	mu      sync.Mutex
	until   time.Time
	started chan struct{} // closed by the next rush
}

// NewPace returns a pace at rest.
func NewPace() *Pace { return &Pace{started: make(chan struct{})} }

// Rush speeds up all clients for a while.
func (p *Pace) Rush(length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.started)
	p.until, p.started = time.Now().Add(length), make(chan struct{})
}

// pause waits for about mean, and tells whether the client should go on.
func (p *Pace) pause(ctx context.Context, mean time.Duration) bool {
	p.mu.Lock()
	rush := p.started
	if time.Now().Before(p.until) {
		mean /= rushFactor
	}
	p.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-rush:
	case <-time.After(mean/2 + rand.N(mean)):
	}
	return ctx.Err() == nil
}
