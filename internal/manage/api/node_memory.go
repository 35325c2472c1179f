package api

import (
	"net/http"
	"slices"
)

var nodeMemoryRoutes = []route{
	{"GET", "nodes/{node}/memory", monitoring, (*request).getNodeMemory},
	{"GET", "nodes/{node}/memory/relative", monitoring, (*request).getRelativeNodeMemory},
}

// erlangMemoryUses are the parts into which RabbitMQ divides its memory, apart from other_system. Typed clients need them all.
var erlangMemoryUses = []string{
	"allocated_unused", "atom", "binary", "code", "connection_channels", "connection_other", "connection_readers", "connection_writers",
	"metadata_store", "metadata_store_ets", "metrics", "mgmt_db", "mnesia", "msg_index", "other_ets", "other_proc", "plugins",
	"queue_procs", "quorum_ets", "quorum_queue_dlx_procs", "quorum_queue_procs", "reserved_unallocated",
	"stream_queue_coordinator_procs", "stream_queue_procs", "stream_queue_replica_reader_procs",
}

// pathMember is the node that the path names.
func (r *request) pathMember() (Member, error) {
	members, err := r.members()
	if err != nil {
		return Member{}, err
	}
	i := slices.IndexFunc(members, func(m Member) bool { return m.Name == r.path["node"] })
	if i < 0 {
		return Member{}, errNotFound
	}
	return members[i], nil
}

func (r *request) getNodeMemory() error {
	return r.sendMemory(func(usedBytes int64) map[string]any {
		total := map[string]int64{"rss": usedBytes, "allocated": usedBytes, "erlang": usedBytes}
		return map[string]any{"other_system": usedBytes, "strategy": "rss", "total": total}
	})
}

func (r *request) getRelativeNodeMemory() error {
	return r.sendMemory(func(int64) map[string]any { return map[string]any{"other_system": 100, "total": 100} })
}

func (r *request) sendMemory(describe func(usedBytes int64) map[string]any) error {
	member, err := r.pathMember()
	if err != nil {
		return err
	}
	if !member.Running {
		return r.send(http.StatusOK, map[string]string{"memory": "not_available"})
	}
	memory := describe(member.MemoryUsedBytes)
	for _, use := range erlangMemoryUses {
		memory[use] = 0
	}
	return r.send(http.StatusOK, map[string]any{"memory": memory})
}
