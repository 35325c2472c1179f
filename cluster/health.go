package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"syscall"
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

func (n *Node) condition(context.Context, struct{}) (condition, error) {
	c := condition{status: n.status(), CaughtUp: n.inTouch() && n.epoch.Load() != nil && !n.stopping.Load()}
	var volume syscall.Statfs_t
	if syscall.Statfs(n.config.DataDir, &volume) == nil {
		c.DiskFreeBytes = int64(volume.Bavail * uint64(volume.Bsize))
	}
	return c, nil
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
	Members     []MemberHealth
}

// MemberHealth is a Member with its lag, room and alarms.
type MemberHealth struct {
	Member
	CaughtUp      bool
	LagEntries    uint64
	DiskFreeBytes int64
	Alarms        []command.Resource
}

// Health asks every member. It needs no quorum.
func (n *Node) Health(ctx context.Context) (Health, error) {
	if !n.admitted.Load() {
		return Health{}, cmp.Or(n.Ready(), command.ErrUnavailable)
	}
	servers, answers, info := byName(n.servers()), n.conditions(ctx, fitnessTimeout), n.clusterInfo()
	h := Health{ID: n.folder.identity().Cluster, Name: info.Name, MachineVersion: info.MachineVersion, Size: info.Size}
	if leader := n.liveLeader(); leader != "" && n.inTouch() {
		h.Leader = n.memberName(leader)
	}
	var alarms []command.Alarm
	n.Query(func(v command.View) { alarms = v.Alarms() })
	var newest uint64
	for _, c := range answers {
		newest = max(newest, c.AppliedIndex)
	}
	voters, dependable := 0, 0
	for _, s := range servers {
		c, running := answers[string(s.ID)]
		m := MemberHealth{Member: n.describe(s, c.status, running), CaughtUp: c.CaughtUp, DiskFreeBytes: c.DiskFreeBytes}
		if running {
			m.LagEntries = newest - c.AppliedIndex
		}
		for _, alarm := range alarms {
			if alarm.NodeName == m.Name {
				m.Alarms = append(m.Alarms, alarm.Resource)
			}
		}
		if m.Voter {
			voters++
			if m.CaughtUp {
				dependable++
			}
		}
		h.Members = append(h.Members, m)
	}
	h.SpareVoters = dependable - majority(voters)
	return h, ctx.Err()
}

// byName sorts a copy, with mq-9 before mq-10.
func byName(servers []raft.Server) []raft.Server {
	stem := func(s raft.Server) string { return strings.TrimRight(string(s.Address), "0123456789") }
	return slices.SortedFunc(slices.Values(servers), func(a, b raft.Server) int {
		return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a.Address), len(b.Address)), cmp.Compare(a.Address, b.Address))
	})
}
