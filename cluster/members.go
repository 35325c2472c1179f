package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/command"
)

// The roles of a member.
const (
	RoleLeader      = "leader"
	RoleFollower    = "follower"
	RoleCandidate   = "candidate"
	RoleNonvoter    = "nonvoter"
	RoleJoining     = "joining"     // not yet in a cluster, or not yet trusted with its vote
	RoleUnreachable = "unreachable" // did not answer
)

// Member describes a node of the cluster. The fields after Role are set only while it is Running.
type Member struct {
	ID      command.NodeID
	Name    string
	Self    bool
	Voter   bool
	Running bool
	Alarms  []command.Resource
	Role    string

	CaughtUp, Drained        bool
	Version                  string
	MachineVersion           uint32 // the newest that its build supports
	StartedAt                time.Time
	AppliedIndex, LagEntries uint64
	DiskBytes                int64
	Resources                Resources
}

// Resources are what a member's process uses, and may use.
type Resources struct {
	MemoryUsedBytes, MemoryLimitBytes int64
	DiskFreeBytes, DiskFreeLimitBytes int64
	OpenFiles, OpenFilesLimit         int64
	Processors, ProcessID             int
}

// SetResources changes what Members shows of this node, on every node.
func (n *Node) SetResources(used Resources) { n.resources.Store(&used) }

// Members lists the cluster by name. It asks each member, for up to a second, and needs no quorum.
func (n *Node) Members(ctx context.Context) ([]Member, error) {
	return n.members(ctx, surveyTimeout), ctx.Err()
}

func (n *Node) members(ctx context.Context, timeout time.Duration) []Member {
	var servers []raft.Server
	answers := map[string]condition{}
	if n.consensus.admitted.Load() {
		servers, answers = n.consensus.servers(), n.consensus.conditions(ctx, timeout)
	}
	if !slices.ContainsFunc(servers, func(s raft.Server) bool { return string(s.ID) == n.id }) {
		self := raft.Server{ID: raft.ServerID(n.id), Address: raft.ServerAddress(n.config.NodeName), Suffrage: raft.Nonvoter}
		servers = append(slices.Clip(servers), self)
		answers[n.id] = condition{status: n.status()}
	}
	var alarms []command.Alarm
	n.Query(func(v command.View) { alarms = v.Alarms() })
	var newest uint64
	for _, c := range answers {
		newest = max(newest, c.AppliedIndex)
	}

	var members []Member
	for _, s := range byName(servers) {
		m := Member{
			ID: command.NodeID(s.ID), Name: string(s.Address), Self: string(s.ID) == n.id,
			Voter: s.Suffrage == raft.Voter, Role: RoleUnreachable,
		}
		if c, running := answers[string(s.ID)]; running {
			m.Name, m.Running, m.Role = c.Name, true, cmp.Or(c.Role, RoleJoining)
			m.CaughtUp, m.Drained = c.CaughtUp, c.Drained
			m.Version, m.MachineVersion, m.StartedAt = c.Version, c.MachineVersion, time.Unix(0, c.Started)
			m.AppliedIndex, m.LagEntries = c.AppliedIndex, newest-c.AppliedIndex
			m.DiskBytes, m.Resources = c.DiskBytes, c.Resources
		}
		for _, alarm := range alarms {
			if alarm.NodeName == m.Name {
				m.Alarms = append(m.Alarms, alarm.Resource)
			}
		}
		members = append(members, m)
	}
	return members
}
