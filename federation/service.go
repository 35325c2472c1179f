// Package federation runs the links that join this cluster to other brokers:
// federation of exchanges and queues, in RabbitMQ's protocol, shovels, and the links of a migration.
//
// Every node runs a Service. The services claim links through the log, so each
// link runs on one node and moves when that node's epoch ends.
//
// A runner owns one link, and reconnects it. Each kind of link (exchange.go,
// queue.go, shovel.go, migration.go) reaches its sites, prepares them, and gives a
// source and a sink to a pump,
// which alone decides when a message is acked. A new kind is a field of
// links.Link, a case in runner.attempt, and such a file.
//
// It may import internal/amqp, internal/command, internal/links and internal/session.
package federation

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	// claimInterval is how soon a link that has lost its owner is noticed.
	claimInterval = 250 * time.Millisecond

	// refreshInterval is how soon a former buffer that another node has recorded is noticed.
	refreshInterval = time.Minute
)

// Config is what a Service needs from its node.
type Config struct {
	Broker command.Broker
	Logger *slog.Logger

	// CheckPassword is for a URI that names this cluster and has a login.
	CheckPassword func(ctx context.Context, user, password string, peer netip.Addr) error
}

// Service runs this node's share of the links.
type Service struct {
	config  Config
	catalog catalog
	running map[linkID]*runner
	tasks   sync.WaitGroup
	stop    context.CancelFunc

	shared sharedSites
	drains chan struct{} // a token for each queue that a migration is emptying
}

// Start returns a Service that runs until Shutdown.
func Start(config Config) *Service {
	ctx, stop := context.WithCancel(context.Background())
	s := &Service{config: config, catalog: catalog{state: config.Broker}, running: map[linkID]*runner{}, stop: stop, drains: make(chan struct{}, drainsAtOnce)}
	s.tasks.Go(func() { s.run(ctx) })
	return s
}

// Shutdown settles the messages in flight, and leaves the links to other nodes.
func (s *Service) Shutdown(ctx context.Context) error {
	s.stop()
	stopped := make(chan struct{})
	go func() {
		s.tasks.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Service) run(ctx context.Context) {
	for refreshedAt := time.Now(); ctx.Err() == nil; {
		began := time.Now()
		if began.Sub(refreshedAt) > refreshInterval {
			s.catalog.fresh()
			refreshedAt = began
		}
		configuration := s.catalog.current()
		s.reconcile(ctx, configuration)
		restAfter(ctx, began)

		var tick <-chan time.Time
		if len(configuration.links) > 0 || len(s.running) > 0 {
			tick = time.After(claimInterval)
		}
		select {
		case <-configuration.outdated:
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// reconcile tells runners of new settings, and starts one for each link without an owner.
func (s *Service) reconcile(ctx context.Context, e *configuration) {
	for id, r := range s.running {
		if r.ended.Load() {
			delete(s.running, id)
		} else if fingerprint := e.links[id].fingerprint; fingerprint != r.announced {
			r.announced = fingerprint
			r.changed.raise()
		}
	}
	for id, entry := range e.links {
		if s.running[id] != nil {
			continue
		}
		info, stored := readLink(s.config.Broker, id)
		if info.NodeName == "" && (stored || entry.wanted()) {
			r := newRunner(s, id, entry.fingerprint)
			s.running[id] = r
			s.tasks.Go(func() { r.run(ctx) })
		}
	}
}

func (s *Service) cluster() command.ClusterInfo {
	return paged.Read(s.config.Broker, command.View.Cluster)
}

func readLink(q command.Querier, id linkID) (command.LinkInfo, bool) {
	return paged.Find(q, func(v command.View) (command.LinkInfo, bool) { return v.Link(id.vhost, id.key) })
}
