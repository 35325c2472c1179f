package cluster

import (
	"cmp"
	"context"

	"github.com/warren-broker/warren/internal/command"
)

// Health is the cluster as one node sees it.
type Health struct {
	ID, Name       string
	MachineVersion uint32 // in force
	Size           int    // set by Resize, or 0
	Leader         string // empty if the node is in touch with none

	// SpareVoters is how many more may fail. It is negative without a majority.
	SpareVoters int
	Members     []Member
	Upgrade     Upgrade
}

// Health asks every member. It needs no quorum.
func (n *Node) Health(ctx context.Context) (Health, error) {
	if !n.consensus.admitted.Load() {
		return Health{}, cmp.Or(n.Ready(), command.ErrUnavailable)
	}
	members := n.members(ctx, fitnessTimeout)
	self, info := n.folder.identity(), n.replica.clusterInfo()
	h := Health{ID: self.Cluster, Name: info.Name, Size: info.Size, Members: members}
	// After a restart the replica is at its last snapshot, and the folder may know better.
	h.MachineVersion = max(info.MachineVersion, self.MachineVersion)
	if leader := n.consensus.liveLeader(); leader != "" && n.proposer.inTouch() {
		h.Leader = n.consensus.memberName(leader)
	}
	voters, dependable := 0, 0
	for _, m := range members {
		if m.Voter {
			voters++
		}
		if m.Voter && m.CaughtUp {
			dependable++
		}
	}
	h.SpareVoters = dependable - majority(voters)
	h.Upgrade = describeUpgrade(h.MachineVersion, members, h.Leader != "")
	return h, ctx.Err()
}
