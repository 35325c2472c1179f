package cluster

import (
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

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
