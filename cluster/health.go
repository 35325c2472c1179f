package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/command"
)

const conditionCall peer.Method[struct{}, condition] = "condition"

// condition is a node's status, with what only operators need.
type condition struct {
	status
	CaughtUp      bool
	DiskFreeBytes int64
}

func (n *Node) conditions(ctx context.Context, timeout time.Duration) map[string]condition {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return askAll(ctx, n, conditionCall, n.condition, struct{}{})
}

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

// byName sorts a copy, with mq-9 before mq-10.
func byName(servers []raft.Server) []raft.Server {
	stem := func(s raft.Server) string { return strings.TrimRight(string(s.Address), "0123456789") }
	return slices.SortedFunc(slices.Values(servers), func(a, b raft.Server) int {
		return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a.Address), len(b.Address)), cmp.Compare(a.Address, b.Address))
	})
}

func (n *Node) condition(context.Context, struct{}) (condition, error) {
	s := n.status()
	caughtUp := n.inTouch() && n.epoch.Load() != nil && !n.stopping.Load()
	return condition{status: s, CaughtUp: caughtUp, DiskFreeBytes: s.Resources.DiskFreeBytes}, nil
}

// Health asks every member. It needs no quorum.
func (n *Node) Health(ctx context.Context) (Health, error) {
	if !n.admitted.Load() {
		return Health{}, cmp.Or(n.Ready(), command.ErrUnavailable)
	}
	members := n.members(ctx, fitnessTimeout)
	self, info := n.folder.identity(), n.clusterInfo()
	h := Health{ID: self.Cluster, Name: info.Name, Size: info.Size, Members: members}
	// After a restart the replica is at its last snapshot, and the folder may know better.
	h.MachineVersion = max(info.MachineVersion, self.MachineVersion)
	if leader := n.liveLeader(); leader != "" && n.inTouch() {
		h.Leader = n.memberName(leader)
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
