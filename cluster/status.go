package cluster

import (
	"cmp"
	"context"
	"time"
)

// status is a node's account of itself.
type status struct {
	ID, Name, Version string
	MachineVersion    uint32
	Started           int64 // Unix nanoseconds
	Expect            int

	Cluster  string
	Pursuing string // the cluster that it is trying to found

	Role        string // empty until raft runs, and while the node withholds its vote
	Leader      string // empty if it knows of no live one
	Campaigning bool
	HeldEpoch   bool
	Drained     bool

	LastTerm, LastIndex, AppliedIndex uint64
	DiskBytes                         int64

	Resources Resources
}

func (n *Node) status() status {
	s := status{
		ID: n.id, Name: n.config.NodeName, Version: n.config.Version, MachineVersion: n.config.Host.MachineVersion,
		Started: n.started.UnixNano(), Expect: n.config.Expect, HeldEpoch: n.heldEpoch.Load(), Drained: n.drained.Load(),
	}
	if used := n.resources.Load(); used != nil {
		s.Resources = *used
	}
	// In this order: a founder records its cluster before it stops pursuing it.
	if p := n.membership.founder.pursuing.Load(); p != nil {
		s.Pursuing = p.Cluster
	}
	s.Cluster = n.folder.identity().Cluster
	if !n.consensus.admitted.Load() {
		return s
	}
	s.Role, s.Leader = n.consensus.role(), n.consensus.liveLeader()
	if s.Role != RoleLeader && n.guard.doubt() != "" {
		s.Role = "" // so that no peer, of any build, counts on it in an election
	}
	s.Campaigning = n.elector.campaigning()
	s.LastIndex = n.consensus.raft.LastIndex()
	s.LastTerm, _ = n.store.Term(s.LastIndex)
	s.AppliedIndex, s.DiskBytes = n.replica.applied.Load(), n.store.Usage().DiskBytes
	return s
}

// condition is a node's status, with what only operators need.
type condition struct {
	status
	CaughtUp      bool
	DiskFreeBytes int64
}

func (n *Node) condition(context.Context, struct{}) (condition, error) {
	s := n.status()
	caughtUp := n.proposer.inTouch() && n.replica.epoch.Load() != nil && !n.stopping.Load()
	return condition{status: s, CaughtUp: caughtUp, DiskFreeBytes: s.Resources.DiskFreeBytes}, nil
}

// survey asks nodes for their status, all at once, and returns the answers by id.
func (p *process) survey(ctx context.Context, ids []string, timeout time.Duration) map[string]status {
	return statusCall.CallAll(ctx, p.network, ids, timeout, struct{}{})
}

// conditions is a survey of all members, with more in each answer.
func (c *consensus) conditions(ctx context.Context, timeout time.Duration) map[string]condition {
	return conditionCall.CallAll(ctx, c.network, c.allMembers(), timeout, struct{}{})
}

// withholdsVote tells a node that runs from an older copy of its folder from one that is still starting.
func (s status) withholdsVote() bool { return s.Role == "" && s.LastIndex > 0 }

// logEnd is the place of a log's last entry.
type logEnd struct{ term, index uint64 }

func (s status) logEnd() logEnd { return logEnd{s.LastTerm, s.LastIndex} }

// compare orders logs as Raft's elections do.
func (e logEnd) compare(other logEnd) int {
	return cmp.Or(cmp.Compare(e.term, other.term), cmp.Compare(e.index, other.index))
}
