package cluster

import (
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

// Stats touches neither the disk, the network nor the state machine.
func (n *Node) Stats() Stats {
	s := Stats{
		ID: command.NodeID(n.id), Role: n.consensus.role(), AppliedIndex: n.replica.applied.Load(), SnapshotIndex: n.snapshotIndex(),
		Elections: n.proposer.elections.Load(), Snapshots: n.replica.snapshots.Load(), Installs: n.replica.installs.Load(), Batches: n.proposer.batches.Load(),
		Store: n.store.Usage(),
	}
	s.FirstIndex, _ = n.store.FirstIndex()
	if !n.consensus.admitted.Load() {
		return s
	}
	s.HasLeader, s.Term = n.consensus.liveLeader() != "", n.consensus.raft.CurrentTerm()
	s.LastIndex, s.CommitIndex = n.consensus.raft.LastIndex(), n.consensus.raft.CommitIndex()
	for _, server := range n.consensus.servers() {
		s.Members++
		if server.Suffrage == raft.Voter {
			s.Voters++
		}
	}
	return s
}
