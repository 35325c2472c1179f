package api

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

var nodeRoutes = []route{
	{"GET", "nodes", monitoring, (*request).listNodes},
	{"GET", "nodes/{node}", monitoring, (*request).getNode},
}

// Member is one node of the cluster. The tags give its form in a ClusterStatus.
// One that is not running has only a name, an id, a role, a vote and alarms.
type Member struct {
	Name           string             `json:"name"`
	ID             string             `json:"id"`
	Role           string             `json:"role"`
	Leader         bool               `json:"-"`
	Voter          bool               `json:"voter"`
	Running        bool               `json:"running"`
	CaughtUp       bool               `json:"caught_up"`
	Drained        bool               `json:"drained"`
	Version        string             `json:"version"`
	MachineVersion uint32             `json:"machine_version"`
	StartedAt      time.Time          `json:"-"`
	AppliedIndex   uint64             `json:"applied_index"`
	LagEntries     uint64             `json:"lag_entries"`
	DiskBytes      int64              `json:"disk_used_bytes"`
	Alarms         []command.Resource `json:"alarms"`
	Resources
}

// Resources are what a node uses, and may use.
type Resources struct {
	MemoryUsedBytes, MemoryLimitBytes int64 `json:"-"`
	DiskFreeBytes                     int64 `json:"disk_free_bytes"`
	DiskFreeLimitBytes                int64 `json:"-"`
	OpenFiles, OpenFilesLimit         int64 `json:"-"`
	Processors, ProcessID             int   `json:"-"`
}

func (r *request) members() ([]Member, error) {
	ctx, cancel := r.bounded()
	defer cancel()
	members, err := r.Operator.Members(ctx)
	return members, notCaughtUp(err)
}

// replicaSet is where every queue lives.
type replicaSet struct {
	leader          string
	members, online []string
}

// replicasOnce asks the cluster when first called. Without an answer, this node stands for it.
func (r *request) replicasOnce() func() replicaSet {
	return sync.OnceValue(func() replicaSet {
		set := replicaSet{leader: r.NodeName, members: []string{}, online: []string{}}
		members, _ := r.members()
		for _, m := range members {
			set.members = append(set.members, m.Name)
			if m.Running {
				set.online = append(set.online, m.Name)
			}
			if m.Leader {
				set.leader = m.Name
			}
		}
		return set
	})
}

func nodeFields() listing.Fields[Member] {
	alarm := func(path string, resource command.Resource) listing.Field[Member] {
		return field(path, func(m *Member) any { return slices.Contains(m.Alarms, resource) })
	}
	return listing.Fields[Member]{
		field("name", func(m *Member) any { return m.Name }),
		field("id", func(m *Member) any { return m.ID }),
		field("running", func(m *Member) any { return m.Running }),
		field("raft_role", func(m *Member) any { return m.Role }),
		field("version", func(m *Member) any { return m.Version }),
		whileRunning("applied_index", func(m *Member) int64 { return int64(m.AppliedIndex) }),
		whileRunning("lag_entries", func(m *Member) int64 { return int64(m.LagEntries) }),
		whileRunning("disk_used", func(m *Member) int64 { return m.DiskBytes }),
		field("uptime", func(m *Member) any {
			if !m.Running {
				return 0
			}
			return max(time.Since(m.StartedAt).Milliseconds(), 0)
		}),
		field("os_pid", func(m *Member) any { return strconv.Itoa(m.ProcessID) }),
		alarm("mem_alarm", command.Memory), alarm("disk_free_alarm", command.Disk),
		field("mem_used", func(m *Member) any { return m.MemoryUsedBytes }),
		field("mem_limit", func(m *Member) any { return m.MemoryLimitBytes }),
		field("disk_free", func(m *Member) any { return m.DiskFreeBytes }),
		field("disk_free_limit", func(m *Member) any { return m.DiskFreeLimitBytes }),
		field("fd_used", func(m *Member) any { return m.OpenFiles }),
		field("fd_total", func(m *Member) any { return m.OpenFilesLimit }),
		field("processors", func(m *Member) any { return m.Processors }),
		field("being_drained", func(m *Member) any { return m.Drained }),
		fixed[Member]("type", "disc"), fixed[Member]("rates_mode", "basic"),
		fixed[Member]("run_queue", 0), fixed[Member]("proc_used", 0), fixed[Member]("proc_total", 0),
		fixed[Member]("partitions", none), fixed[Member]("enabled_plugins", none), fixed[Member]("applications", none),
	}
}

func whileRunning(path string, get func(*Member) int64) listing.Field[Member] {
	return field(path, func(m *Member) any {
		if !m.Running {
			return listing.Absent
		}
		return get(m)
	})
}

func (r *request) listNodes() error {
	members, err := r.members()
	if err != nil {
		return err
	}
	return sendList(r, nodeFields(), slices.Values(members))
}

func (r *request) getNode() error {
	members, err := r.members()
	if err != nil {
		return err
	}
	return sendFirst(r, nodeFields(), filtered(slices.Values(members), func(m Member) bool { return m.Name == r.path["node"] }))
}
