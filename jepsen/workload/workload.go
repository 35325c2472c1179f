// Package workload drives a lab's clusters with clients of each protocol, and records what they see.
//
// To add a workload, write a function that returns its Plan, and list it in All.
// It may import check, history, lab, and the project's thin clients of MQTT and STOMP.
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

	Plan func(Env) (Plan, error)
	When lab.Condition
}

var (
	always   = lab.Condition{}
	upgraded = lab.Condition{Never: lab.HalfUpgraded} // it needs what the released build lacks
	twoSites = lab.Condition{Only: lab.TwoSites}
)

// All lists the workloads.
var All = []Workload{
	{"work", workQueue, always},
	{"ordered", orderedQueue, always},
	{"fan-out", fanOut, always},
	{"transactions", transactions, always},
	{"ttl", expiry, always},
	{"exclusive", exclusiveQueues, always},
	{"declares", racingDeclares, always},
	{"delayed", delayedPublish, always},
	{"retry", retries, always},
	{"dedup", deduplication, always},
	{"stream", stream, always},
	{"archive", archive, always},
	{"hash", consistentHash, always},
	{"redrive", redrive, always},
	{"priority", priorities, always},
	{"backup", backups, always},
	{"policies", changingPolicies, always},
	{"shovel", plainShovel, always},
	{"limits", lengthLimits, upgraded},
	{"dead-letters", waitingDeadLetters, upgraded},
	{"rate-quota", rateQuota, upgraded},
	{"bytes-quota", bytesQuota, upgraded},
	{"amqp10", amqp10Queue, upgraded},
	{"stomp", stompQueue, upgraded},
	{"mqtt-qos1", mqttQoS1, upgraded},
	{"mqtt-qos2", mqttQoS2, upgraded},
	{"wills", wills, upgraded},
	{"retained", retained, upgraded},
	{"push-shovel", pushingShovel, upgraded},
	{"pull-shovel", pullingShovel, upgraded},
	{"federation", federation, twoSites},
	{"linked-queue", linkedQueue, lab.Condition{Only: lab.TwoSites, Never: lab.HalfUpgraded}},
	{"flood", flood, lab.Condition{Only: lab.FullLoad}},
}

// SecondSite starts the names of the second cluster's nodes.
const SecondSite = "b"

// Names lists the workloads' names.
func Names() (names []string) {
	for _, w := range All {
		names = append(names, w.Name)
	}
	return names
}

// Select returns those of the named workloads, or of all for nil, that have a place in the modes.
func Select(names []string, modes []lab.Mode) []Workload {
	return slices.DeleteFunc(slices.Clone(All), func(w Workload) bool {
		return names != nil && !slices.Contains(names, w.Name) || !w.When.Holds(modes)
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

	// Drops has, by queue, the one reason for which the workload asks it to drop messages.
	Drops map[string]string

	// Checkers see the workload's operations and the suite's own.
	Checkers []check.Checker

	// A run must confirm MinPerSecond operations of the kind Counted, over its length.
	Counted      history.Kind
	MinPerSecond float64
}

// Env is what a workload's clients work with.
type Env struct {
	Name     string
	Lab      *lab.Lab
	Cluster  *lab.Cluster
	Recorder *history.Recorder
	Pace     *Pace

	vhost string // if not "/"
}

// lastSite is the second site if there is one, and otherwise the same.
func (e Env) lastSite() Env {
	sites := e.Lab.Clusters()
	e.Cluster = sites[len(sites)-1]
	return e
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
	slowdown time.Duration // multiplies the pauses outside a rush

	mu      sync.Mutex
	until   time.Time
	started chan struct{} // closed by the next rush
}

// NewPace returns a pace at rest, which is slowdown times slower than the workloads say.
func NewPace(slowdown int) *Pace {
	return &Pace{slowdown: time.Duration(slowdown), started: make(chan struct{})}
}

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
	} else {
		mean *= p.slowdown
	}
	p.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-rush:
	case <-time.After(mean/2 + rand.N(mean)):
	}
	return ctx.Err() == nil
}
