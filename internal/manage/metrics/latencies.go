package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Latencies are the histograms that a node fills as it works.
type Latencies struct{ Commit, Sync, Apply, Snapshot Latency }

// Latency is a histogram of durations.
type Latency struct{ histogram prometheus.Histogram }

// Observe costs a few atomic adds.
func (l Latency) Observe(took time.Duration) { l.histogram.Observe(took.Seconds()) }

// NewLatencies returns empty histograms.
func NewLatencies() *Latencies {
	doubling := func(name, help string, first time.Duration, buckets int) Latency {
		return Latency{prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(first.Seconds(), 2, buckets),
		})}
	}
	return &Latencies{
		Commit:   doubling("warren_commit_duration_seconds", "Time from sending a batch of this node's commands until it applies here.", 125*time.Microsecond, 18),
		Sync:     doubling("warren_fsync_duration_seconds", "Time of each sync of the log.", 125*time.Microsecond, 18),
		Apply:    doubling("warren_apply_duration_seconds", "Time to apply one log entry.", 10*time.Microsecond, 18),
		Snapshot: doubling("warren_snapshot_duration_seconds", "Time to take a snapshot.", 8*time.Millisecond, 15),
	}
}

func (l *Latencies) collectors() []prometheus.Collector {
	return []prometheus.Collector{l.Commit.histogram, l.Sync.histogram, l.Apply.histogram, l.Snapshot.histogram}
}
