package node

import (
	"context"
	"net/http"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/manage/metrics"
	"github.com/warren-broker/warren/internal/node/version"
	"github.com/warren-broker/warren/transport"
)

func (n *node) timers() cluster.Timers {
	l := n.latencies
	return cluster.Timers{Commit: l.Commit.Observe, Sync: l.Sync.Observe, Apply: l.Apply.Observe, Snapshot: l.Snapshot.Observe}
}

// metricsHandler serves the metrics port, apart from the probes.
func (n *node) metricsHandler() http.Handler {
	return metrics.Handler(metrics.Config{
		State: n.cluster, Latencies: n.latencies, Logins: &n.logins, NodeName: n.name,
		Version: version.Current().Version, RabbitMQVersion: amqp.RabbitMQVersion,
		Status: n.metricsStatus,
		Leads:  func() bool { return n.cluster.Stats().Role == cluster.RoleLeader },
	})
}

func (n *node) metricsStatus(ctx context.Context) metrics.Status {
	// Read before the peers are asked, so that a slow answer does not count as their lag.
	raft, used, alarms, clients := n.cluster.Stats(), n.resources(), n.alarms.Status(), n.amqp.Stats()
	status := metrics.Status{
		ID: raft.ID, Ready: n.probes.ready() == nil, Leader: raft.Role == cluster.RoleLeader, HasLeader: raft.HasLeader, Voters: raft.Voters,
		Term: raft.Term, LastIndex: raft.LastIndex, CommitIndex: raft.CommitIndex, AppliedIndex: raft.AppliedIndex, SnapshotIndex: raft.SnapshotIndex,
		LeaderChanges: raft.Elections, SnapshotInstalls: raft.Installs,
		StoreBytes: raft.Store.DiskBytes, LogBytes: raft.Store.LogBytes, SnapshotBytes: raft.Store.SnapshotBytes,
		MemoryUsedBytes: used.MemoryUsedBytes, MemoryLimitBytes: used.MemoryLimitBytes, MemoryAlarm: alarms.MemoryAlarm,
		DiskFreeBytes: used.DiskFreeBytes, DiskFreeLimitBytes: used.DiskFreeLimitBytes, DiskAlarm: alarms.DiskAlarm,
		OpenFiles: used.OpenFiles, OpenFilesLimit: used.OpenFilesLimit,
		Sockets: clients.Sockets, BlockedConnections: clients.BlockedConnections, Publishers: clients.PublishingChannels,
		MessageSizes: cumulative(&clients.MessageSizes),
	}
	members, _ := n.cluster.Members(ctx) // fails only when the scraper has gone
	for _, m := range members {
		if !m.Self {
			status.Peers = append(status.Peers, metrics.Peer{Name: m.Name, Reachable: m.Running, AppliedIndex: m.AppliedIndex})
		}
	}
	return status
}

func cumulative(h *transport.SizeHistogram) metrics.Sizes {
	sizes := metrics.Sizes{UpTo: map[float64]uint64{}, Count: h.Count, SumBytes: h.SumBytes}
	var count uint64
	for i, bound := range transport.MessageSizeBounds {
		count += h.Buckets[i]
		sizes.UpTo[float64(bound)] = count
	}
	return sizes
}
