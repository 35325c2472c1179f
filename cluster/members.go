package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// The roles of a member.
const (
	RoleLeader      = "leader"
	RoleFollower    = "follower"
	RoleCandidate   = "candidate"
	RoleNonvoter    = "nonvoter"
	RoleJoining     = "joining"     // not yet in a cluster
	RoleUnreachable = "unreachable" // did not answer
)

// Member describes a node of the cluster. The fields after Role are set only while it is Running.
type Member struct {
	ID      command.NodeID
	Name    string
	Self    bool
	Voter   bool
	Running bool
	Role    string

	Drained                 bool
	Version                 string
	MachineVersion          uint32
	StartedAt               time.Time
	LastIndex, AppliedIndex uint64
	DiskBytes               int64
	Resources               Resources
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
	var servers []raft.Server
	answers := map[string]status{}
	if n.admitted.Load() {
		servers, answers = n.servers(), n.survey(ctx, n.otherMembers(), surveyTimeout)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answers[n.id] = n.status()
	if !slices.ContainsFunc(servers, func(s raft.Server) bool { return string(s.ID) == n.id }) {
		servers = append(slices.Clip(servers), raft.Server{ID: raft.ServerID(n.id), Suffrage: raft.Nonvoter})
	}
	members := make([]Member, len(servers))
	for i, server := range servers {
		s, running := answers[string(server.ID)]
		members[i] = n.describe(server, s, running)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members, nil
}

func (n *Node) describe(server raft.Server, s status, running bool) Member {
	m := Member{
		ID: command.NodeID(server.ID), Name: string(server.Address), Self: string(server.ID) == n.id,
		Voter: server.Suffrage == raft.Voter, Role: RoleUnreachable,
	}
	if running {
		m.Name, m.Running, m.Role, m.Drained = s.Name, true, cmp.Or(s.Role, RoleJoining), s.Drained
		m.Version, m.MachineVersion, m.StartedAt = s.Version, s.MachineVersion, time.Unix(0, s.Started)
		m.LastIndex, m.AppliedIndex, m.DiskBytes, m.Resources = s.LastIndex, s.AppliedIndex, s.DiskBytes, s.Resources
	}
	return m
}

// Stats has this node's numbers. Counts start with the process.
type Stats struct {
	ID              command.NodeID
	Role            string
	HasLeader       bool
	Members, Voters int
	Term            uint64

	FirstIndex, LastIndex, CommitIndex, AppliedIndex, SnapshotIndex uint64

	Elections uint64 // leaders seen
	Snapshots uint64 // taken here
	Installs  uint64 // snapshots received from a leader
	Batches   uint64 // sent to a leader, repeats included

	Store store.Usage
}

type counts struct {
	elections, snapshots, installs, batches atomic.Uint64
}

// Stats touches neither the disk, the network nor the state machine.
func (n *Node) Stats() Stats {
	c := &n.counts
	s := Stats{
		ID: command.NodeID(n.id), Role: n.role(), AppliedIndex: n.replica.applied.Load(), SnapshotIndex: n.snapshotIndex(),
		Elections: c.elections.Load(), Snapshots: c.snapshots.Load(), Installs: c.installs.Load(), Batches: c.batches.Load(),
		Store: n.store.Usage(),
	}
	s.FirstIndex, _ = n.store.FirstIndex()
	if !n.admitted.Load() {
		return s
	}
	s.HasLeader, s.Term = n.liveLeader() != "", n.raft.CurrentTerm()
	s.LastIndex, s.CommitIndex = n.raft.LastIndex(), n.raft.CommitIndex()
	for _, server := range n.servers() {
		s.Members++
		if server.Suffrage == raft.Voter {
			s.Voters++
		}
	}
	return s
}
