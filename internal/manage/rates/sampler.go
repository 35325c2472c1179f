package rates

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	// sweepBudget is how many objects of each kind one interval samples. With
	// more, they take turns, and a rate spans the time since its last reading.
	sweepBudget = 2000

	// historyPoints is an hour's worth.
	historyPoints = int(time.Hour / Interval)
)

// Point is the whole cluster at one time.
type Point struct {
	At     time.Time
	Totals Totals
	Churn  command.Churn
}

// Sampler measures rates while Run runs. It is safe for concurrent use.
type Sampler struct {
	state                               command.Querier
	queues, exchanges, channels, vhosts meter

	mu      sync.Mutex
	history []Point
}

// NewSampler returns a sampler of the state.
func NewSampler(state command.Querier) *Sampler { return &Sampler{state: state} }

// Queue measures a queue that the caller has just read.
func (s *Sampler) Queue(q *command.QueueInfo) Reading {
	return s.queues.read(key{number: q.ID}, TotalsOf(q.Counters, q.Depth), time.Now())
}

// Exchange measures an exchange that the caller has just read.
func (s *Sampler) Exchange(x *command.ExchangeInfo) Reading {
	totals := TotalsOf(command.Counters{PublishIn: x.PublishIn, PublishOut: x.PublishOut}, command.Depth{})
	return s.exchanges.read(key{vhost: x.VHost, name: x.Name}, totals, time.Now())
}

// Channel measures a channel that the caller has just read.
func (s *Sampler) Channel(connection command.ConnectionRef, c *command.ChannelInfo) Reading {
	k := key{connection: connection, number: uint64(c.Number)}
	return s.channels.read(k, TotalsOf(c.Counters, command.Depth{}), time.Now())
}

// VHost measures a vhost that the caller has just read, with the depth of its queues.
func (s *Sampler) VHost(vhost *command.VHostInfo) Reading {
	depth := paged.Depth(s.state, vhost.Name)
	return s.vhosts.read(key{vhost: vhost.Name}, TotalsOf(vhost.Counters, depth), time.Now())
}

// History returns the points of the last span, oldest first.
func (s *Sampler) History(span time.Duration) []Point {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, _ := slices.BinarySearchFunc(s.history, time.Now().Add(-span), func(p Point, t time.Time) int { return p.At.Compare(t) })
	return slices.Clone(s.history[first:])
}

// Run samples until ctx ends. While the log stands still, an interval costs
// one read of the applied index, however many objects there are.
func (s *Sampler) Run(ctx context.Context) {
	sweeps := s.sweeps()
	defer func() {
		for _, sweep := range sweeps {
			sweep.abandon()
		}
	}()
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	var point Point
	var index uint64
	var movedAt time.Time
	for {
		// Counters race ahead while the log is replayed, which is no traffic.
		if !movedAt.IsZero() || s.state.CatchUp(ctx) == nil {
			point.At = time.Now()
			cluster := paged.Read(s.state, command.View.Cluster)
			if cluster.Index != index || movedAt.IsZero() {
				index, movedAt = cluster.Index, point.At
				point.Totals, point.Churn = s.sampleVHosts(&cluster), cluster.Churn
			}
			s.record(point)
			s.vhosts.quiet(movedAt, point.At)
			for _, sweep := range sweeps {
				sweep.advance(movedAt, point.At)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// sampleVHosts returns the cluster's totals.
func (s *Sampler) sampleVHosts(cluster *command.ClusterInfo) (totals Totals) {
	start := time.Now()
	totals = ClusterTotals(cluster)
	for _, vhost := range paged.Read(s.state, command.View.VHosts) {
		reading := s.VHost(&vhost)
		for place := Ready; place < places; place++ {
			totals[place] += reading.Totals[place]
		}
	}
	s.vhosts.swept(start)
	return totals
}

// ClusterTotals are the cluster's counters, without a depth.
func ClusterTotals(cluster *command.ClusterInfo) (totals Totals) {
	for _, counters := range cluster.Traffic {
		for i, count := range TotalsOf(counters, command.Depth{}) {
			totals[i] += count
		}
	}
	return totals
}

func (s *Sampler) record(point Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.history) == historyPoints {
		s.history = slices.Delete(s.history, 0, 1)
	}
	s.history = append(s.history, point)
}

func (s *Sampler) sweeps() []*sweep {
	vhosts := func(yield func(string) bool) {
		for _, vhost := range paged.Read(s.state, command.View.VHosts) {
			if !yield(vhost.Name) {
				return
			}
		}
	}
	queues := paged.Across(vhosts, func(vhost string) iter.Seq[command.QueueInfo] { return paged.Queues(s.state, vhost) })
	exchanges := paged.Across(vhosts, func(vhost string) iter.Seq[command.ExchangeInfo] { return paged.Exchanges(s.state, vhost) })
	channels := paged.Across(paged.Connections(s.state), func(c command.ConnectionInfo) iter.Seq[Reading] {
		list := paged.Read(s.state, func(v command.View) []command.ChannelInfo { return v.Channels(c.Ref) })
		return measured(slices.Values(list), func(channel *command.ChannelInfo) Reading { return s.Channel(c.Ref, channel) })
	})
	return []*sweep{
		{meter: &s.queues, all: measured(queues, s.Queue)},
		{meter: &s.exchanges, all: measured(exchanges, s.Exchange)},
		{meter: &s.channels, all: channels},
	}
}

func measured[T any](objects iter.Seq[T], measure func(*T) Reading) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		for object := range objects {
			if !yield(measure(&object)) {
				return
			}
		}
	}
}

// sweep visits every object of one kind, over as many intervals as that takes.
type sweep struct {
	meter *meter
	all   iter.Seq[Reading]

	started time.Time
	next    func() (Reading, bool) // nil between sweeps
	stop    func()
}

func (s *sweep) advance(movedAt, now time.Time) {
	s.meter.quiet(movedAt, now)
	if s.next == nil {
		// An earlier sweep keeps no sample of an object that has just been read, so
		// that object's last change would be taken for a present one, however much later.
		if !s.started.Before(movedAt.Add(minWindow)) {
			return
		}
		s.started = now
		s.next, s.stop = iter.Pull(s.all)
	}
	for range sweepBudget {
		if _, more := s.next(); !more {
			s.abandon()
			s.meter.swept(s.started)
			return
		}
	}
}

func (s *sweep) abandon() {
	if s.next != nil {
		s.stop()
		s.next, s.stop = nil, nil
	}
}
