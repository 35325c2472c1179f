package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

const (
	pollInterval  = 20 * time.Millisecond
	dialsInFlight = 16
	handshakeTime = 30 * time.Second
	draining      = "draining" // the last phase
)

var errStalled = errors.New("the broker made no progress")

// receiver is a consumer of either protocol.
type receiver interface {
	subscribe(wait bool) error
	consume() error
	beginClose() error
}

type run struct {
	config    *Config
	topology  topology
	ledger    *ledger
	bodies    bodies
	preambles func() [][]byte
	meter     meter
	made      time.Time

	libraryRoutes func() []libraryRoute

	publishers []*publisher
	consumers  []receiver
	clients    sync.WaitGroup
	fail       context.CancelCauseFunc
	blocked    atomic.Value // a string

	publishingSince, consumingSince time.Duration
	reported                        Progress
}

// Run declares a topology of its own, loads it and removes it. A run that fails
// or is interrupted after publishing began returns a Result beside the error.
func Run(ctx context.Context, config Config) (result *Result, err error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	r := &run{config: &config, topology: newTopology(&config), ledger: newLedger(&config), made: time.Now()}
	r.meter.pids, r.bodies = config.PIDs, newBodies(config.SizeBytes)
	r.preambles = sync.OnceValue(r.topology.preambles)
	var queues int
	defer func() { err = errors.Join(err, r.topology.remove(context.WithoutCancel(ctx), queues)) }()
	declaring, err := r.topology.declare(ctx, &queues)
	if err != nil {
		return nil, fmt.Errorf("declare the topology: %w", err)
	}
	if err := r.meter.rest(ctx, config.Rest); err != nil {
		return nil, err
	}

	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	err = r.load(ctx)
	r.fail(err)
	r.clients.Wait()
	return r.result(declaring, err == nil), err
}

func (r *run) now() time.Duration { return time.Since(r.made) }

// connect opens connections that are dropped when ctx ends.
func (r *run) connect(ctx context.Context) error {
	c := r.config
	openPublisher, openConsumer := r.openAMQPPublisher, r.openAMQPConsumer
	if c.AMQP10 {
		openPublisher, openConsumer = r.openPublisher10, r.openConsumer10
		r.preambles = sync.OnceValue(r.topology.heads10)
	}
	if c.AMQP091Go {
		openPublisher, openConsumer = r.openLibraryPublisher, r.openLibraryConsumer
		r.libraryRoutes = sync.OnceValue(r.topology.libraryRoutes)
	}
	if c.MQTT != nil {
		openPublisher, openConsumer = r.openMQTTPublisher, r.openMQTTConsumer
	}
	r.publishers, r.consumers = make([]*publisher, c.Publishers), make([]receiver, c.Consumers)
	group, dialing := errgroup.WithContext(ctx)
	group.SetLimit(dialsInFlight)
	for id := range c.Publishers {
		group.Go(func() error {
			conn, err := openPublisher(dialing, ctx, id)
			r.publishers[id] = &publisher{run: r, id: id, conn: conn, window: make([]time.Duration, c.ConfirmWindow), room: make(chan struct{}, 1)}
			return err
		})
	}
	for id := range c.Consumers {
		group.Go(func() (err error) {
			r.consumers[id], err = openConsumer(dialing, ctx, id)
			return err
		})
	}
	return group.Wait()
}

// start runs part of a client. Its failure ends the run.
func (r *run) start(task func() error) {
	r.clients.Go(func() {
		if err := task(); err != nil && !errors.Is(err, amqpclient.ErrClosed) {
			r.fail(err)
		}
	})
}

func (r *run) load(ctx context.Context) error {
	for _, c := range r.consumers {
		r.start(c.consume)
	}
	began := r.meter.read()
	if err := r.publish(ctx); err != nil {
		return err
	}
	r.meter.largestRSSBytes = r.meter.read().largestRSSBytes
	if r.config.FillThenDrain {
		r.consumingSince = r.now()
		for _, c := range r.consumers {
			r.start(func() error { return c.subscribe(false) })
		}
	}
	err := r.await(ctx, draining, func(n Counts) bool {
		return n.Consumed >= n.Confirmed*int64(r.config.copies()) && r.ledger.missing() == 0
	})
	if err != nil && !errors.Is(err, errStalled) { // after a stall, what is missing is lost
		return err
	}
	r.meter.loaded = r.meter.read().cpu - began.cpu
	r.closeClients()
	return nil
}

// publish returns once the broker has answered every message.
func (r *run) publish(ctx context.Context) error {
	r.publishingSince = r.now()
	r.consumingSince = r.publishingSince
	sending := ctx
	if r.config.Duration > 0 {
		var cancel context.CancelFunc
		sending, cancel = context.WithTimeout(ctx, r.config.Duration)
		defer cancel()
	}
	var finished atomic.Int64
	for _, p := range r.publishers {
		r.start(p.readConfirms)
		r.start(func() error {
			// If a write fails the reader does too, and may know why.
			if p.publish(sending) == nil {
				finished.Add(1)
			}
			return nil
		})
	}
	phase := "publishing"
	if r.config.FillThenDrain {
		phase = "filling"
	}
	return r.await(ctx, phase, func(Counts) bool {
		if finished.Load() < int64(len(r.publishers)) {
			return false
		}
		n := r.ledger.totals() // read after the last publish
		return n.Confirmed+n.Nacked == n.Published
	})
}

// await reports progress until done, or until nothing has moved for too long.
func (r *run) await(ctx context.Context, phase string, done func(Counts) bool) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for moved, movedAt := int64(0), r.now(); ; {
		counts, now := r.ledger.totals(), r.now()
		blocked, _ := r.blocked.Load().(string)
		if done(counts) {
			return nil
		}
		r.report(Progress{Elapsed: now - r.publishingSince, Phase: phase, Counts: counts, Blocked: blocked})
		answered := counts.Confirmed + counts.Nacked
		owesNothing := phase != draining && answered == counts.Published // between the messages of a low rate
		if sum := answered + counts.Consumed; sum != moved || owesNothing {
			moved, movedAt = sum, now
		} else if now-movedAt > r.config.Patience {
			return fmt.Errorf("%w in %s: %s", errStalled, r.config.Patience, cmp.Or(blocked, "it owes confirms"))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
	}
}

func (r *run) report(p Progress) {
	last := r.reported
	if r.config.Progress == nil || p.Elapsed/time.Second == last.Elapsed/time.Second {
		return
	}
	p.ConfirmRate = rate(p.Confirmed-last.Confirmed, p.Elapsed-last.Elapsed)
	p.ConsumeRate = rate(p.Consumed-last.Consumed, p.Elapsed-last.Elapsed)
	r.reported = p
	r.config.Progress(p)
}

// closeClients lets the consumers read to the end, where duplicates may be. The
// counts stand even if a close fails.
func (r *run) closeClients() {
	defer time.AfterFunc(r.config.Patience, func() { r.fail(errStalled) }).Stop()
	for _, p := range r.publishers {
		r.start(p.conn.BeginClose)
	}
	for _, c := range r.consumers {
		r.start(c.beginClose)
	}
	r.clients.Wait()
}
