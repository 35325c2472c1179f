// Package metrics serves a node's Prometheus series: RabbitMQ's, so that
// existing dashboards and alerts work, and Warren's own.
//
// A sum over nodes counts everything once. What clients do is reported by the
// node that they are connected to, and what queues hold by the leader.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/rates"
)

// maxQueueScrapes bounds the scrapes of per-queue series at one time. More get 503.
const maxQueueScrapes = 4

// Config is what the series are read from.
type Config struct {
	State     command.Broker
	Latencies *Latencies
	Logins    *rates.Logins

	NodeName                 string
	Version, RabbitMQVersion string

	// Status measures the node, once for each scrape.
	Status func(context.Context) Status

	// Leads is Status.Leader alone.
	Leads func() bool

	// Collectors add their series to /metrics.
	Collectors []prometheus.Collector
}

// Status is what a node knows of itself, outside the replicated state.
type Status struct {
	ID                       command.NodeID
	Ready, Leader, HasLeader bool
	Voters                   int
	Peers                    []Peer

	Term, LastIndex, CommitIndex, AppliedIndex, SnapshotIndex uint64
	LeaderChanges, SnapshotInstalls                           uint64

	StoreBytes, LogBytes, SnapshotBytes int64

	MemoryUsedBytes, MemoryLimitBytes int64
	DiskFreeBytes, DiskFreeLimitBytes int64
	OpenFiles, OpenFilesLimit         int64
	MemoryAlarm, DiskAlarm            bool

	Sockets, BlockedConnections, Publishers int
	MessageSizes                            Sizes
}

// Peer is another member of the cluster.
type Peer struct {
	Name         string
	Reachable    bool
	AppliedIndex uint64
}

// Sizes is a histogram of the bodies that were published.
type Sizes struct {
	UpTo            map[float64]uint64 // cumulative counts, by bytes
	Count, SumBytes uint64
}

type server struct {
	Config
	started     time.Time
	standing    *prometheus.Registry
	queueScrape chan struct{}
}

// Handler serves /metrics, /metrics/detailed and /metrics/per-object.
func Handler(config Config) http.Handler {
	s := &server{Config: config, started: time.Now(), standing: prometheus.NewRegistry(), queueScrape: make(chan struct{}, maxQueueScrapes)}
	s.standing.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.standing.MustRegister(config.Latencies.collectors()...)
	s.standing.MustRegister(config.Collectors...)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", s.serveAggregated)
	mux.HandleFunc("GET /metrics/per-object", s.limited(s.servePerObject))
	mux.HandleFunc("GET /metrics/detailed", s.limited(s.serveDetailed))
	return mux
}

func (s *server) limited(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case s.queueScrape <- struct{}{}:
			defer func() { <-s.queueScrape }()
			serve(w, r)
		default:
			http.Error(w, "too many scrapes of per-queue series are running", http.StatusServiceUnavailable)
		}
	}
}

func (s *server) serveAggregated(w http.ResponseWriter, r *http.Request) {
	status := s.Status(r.Context())
	promhttp.HandlerFor(prometheus.Gatherers{s.standing, gatherer(func(out scrape) {
		s.collectIdentity(out, "aggregated")
		s.collectNode(out, &status)
		s.collectDepth(out, status.Leader)
		if status.Leader {
			s.collectBacklogs(out)
		}
	})}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (s *server) collectNode(out scrape, status *Status) {
	s.collectResources(out, status)
	s.collectClients(out, status)
	s.collectTopology(out, status.Leader)
	s.collectVHosts(out, status.Leader)
	s.collectLinks(out, status.Leader)
	collectRaft(out, status)
}
