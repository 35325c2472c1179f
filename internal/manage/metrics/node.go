package metrics

import (
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// collectIdentity gives the series on which dashboards join all others.
func (s *server) collectIdentity(out scrape, endpoint string) {
	cluster := paged.Read(s.State, command.View.Cluster)
	gauge(out, "rabbitmq_identity_info", "The node and its cluster.", 1,
		"rabbitmq_node", s.NodeName, "rabbitmq_cluster", cluster.Name, "rabbitmq_cluster_permanent_id", cluster.ID, "rabbitmq_endpoint", endpoint)
	gauge(out, "rabbitmq_build_info", "The RabbitMQ release that Warren follows.", 1, "rabbitmq_version", s.RabbitMQVersion, "erlang_version", "0")
	gauge(out, "warren_build_info", "Warren's version.", 1, "version", s.Version)
}

func (s *server) collectResources(out scrape, status *Status) {
	gauge(out, "rabbitmq_erlang_uptime_seconds", "Time since the node started.", time.Since(s.started).Seconds())
	gauge(out, "rabbitmq_process_resident_memory_bytes", "Memory in use.", status.MemoryUsedBytes)
	gauge(out, "rabbitmq_resident_memory_limit_bytes", "Memory use at which publishers are blocked.", status.MemoryLimitBytes)
	gauge(out, "rabbitmq_disk_space_available_bytes", "Free space on the data volume.", status.DiskFreeBytes)
	gauge(out, "rabbitmq_disk_space_available_limit_bytes", "Free space at which publishers are blocked.", status.DiskFreeLimitBytes)
	gauge(out, "rabbitmq_process_open_fds", "Open file descriptors.", status.OpenFiles)
	gauge(out, "rabbitmq_process_max_fds", "The limit on file descriptors.", status.OpenFilesLimit)
	gauge(out, "rabbitmq_alarms_memory_used_watermark", "1 while this node is low on memory.", oneIf(status.MemoryAlarm))
	gauge(out, "rabbitmq_alarms_free_disk_space_watermark", "1 while this node is low on disk space.", oneIf(status.DiskAlarm))
	gauge(out, "rabbitmq_alarms_file_descriptor_limit", "1 while this node has used nine tenths of its file descriptors.",
		oneIf(status.OpenFilesLimit > 0 && float64(status.OpenFiles) >= 0.9*float64(status.OpenFilesLimit)))

	gauge(out, "warren_store_bytes", "Size of the log, bodies and snapshots on disk.", status.StoreBytes)
	gauge(out, "warren_log_bytes", "Size of the log from its first entry.", status.LogBytes)
	gauge(out, "warren_snapshot_bytes", "Size of the newest snapshot.", status.SnapshotBytes)
}

func collectRaft(out scrape, status *Status) {
	gauge(out, "warren_ready", "1 while this node can serve clients.", oneIf(status.Ready))
	gauge(out, "warren_raft_is_leader", "1 on the leader.", oneIf(status.Leader))
	gauge(out, "warren_raft_has_leader", "1 while this node is in touch with a leader.", oneIf(status.HasLeader))
	gauge(out, "warren_raft_voters", "Members that vote.", status.Voters)
	gauge(out, "warren_raft_term", "The current term.", status.Term)
	gauge(out, "warren_raft_last_index", "The last entry in this node's log.", status.LastIndex)
	gauge(out, "warren_raft_commit_index", "The last entry that this node knows to be committed.", status.CommitIndex)
	gauge(out, "warren_raft_applied_index", "The last entry that this node has applied.", status.AppliedIndex)
	gauge(out, "warren_raft_snapshot_index", "The last entry in the newest snapshot.", status.SnapshotIndex)
	counter(out, "warren_raft_leader_changes_total", "Elections whose winner this node has seen.", status.LeaderChanges)
	counter(out, "warren_snapshot_installs_total", "Snapshots received from a leader.", status.SnapshotInstalls)

	unreachable := 0
	for _, peer := range status.Peers {
		if !peer.Reachable {
			unreachable++
		} else if status.Leader {
			lag := status.AppliedIndex - min(peer.AppliedIndex, status.AppliedIndex)
			gauge(out, "warren_raft_follower_lag_entries", "Entries that the leader has applied and a follower has not.", lag, "follower", peer.Name)
		}
	}
	gauge(out, "rabbitmq_unreachable_cluster_peers_count", "Members that do not answer this node.", unreachable)
}
