package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/command"
)

const surveyTimeout = time.Second

// The calls between nodes. Their names and fields are part of the peer protocol.
const (
	statusCall    peer.Method[struct{}, status]        = "status"
	promiseCall   peer.Method[plan, struct{}]          = "promise"
	joinCall      peer.Method[joinRequest, joinAnswer] = "join"
	readIndexCall peer.Method[struct{}, uint64]        = "read-index"
	slowestCall   peer.Method[struct{}, uint64]        = "slowest-match"
)

func (n *Node) methods() peer.Methods {
	set := peer.Methods{}
	statusCall.Answer(set, func(context.Context, struct{}) (status, error) { return n.status(), nil })
	promiseCall.Answer(set, func(_ context.Context, p plan) (struct{}, error) { return struct{}{}, n.promise(p) })
	joinCall.Answer(set, onLeader(n, (*leadership).admit))
	readIndexCall.Answer(set, onLeader(n, (*leadership).readIndex))
	slowestCall.Answer(set, onLeader(n, func(*leadership, context.Context, struct{}) (uint64, error) {
		return n.slowestMatch(), nil
	}))
	n.answerOperators(set)
	return set
}

// onLeader makes a call that only the leader answers.
func onLeader[Request, Response any](n *Node, answer func(*leadership, context.Context, Request) (Response, error)) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, r Request) (Response, error) {
		l := n.awaitLeadership(ctx)
		if l == nil {
			var none Response
			return none, errNotLeader
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.ctx, cancel)()
		return answer(l, ctx, r)
	}
}

// status is a node's account of itself.
type status struct {
	ID, Name, Version string
	MachineVersion    uint32
	Started           int64 // Unix nanoseconds
	Expect            int

	Cluster  string
	Pursuing string // the cluster that it is trying to found

	Role        string // empty until raft runs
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
		ID: n.id, Name: n.config.NodeName, Version: n.config.Version, MachineVersion: command.MachineVersion,
		Started: n.started.UnixNano(), Expect: n.config.Expect, HeldEpoch: n.heldEpoch.Load(), Drained: n.drained.Load(),
	}
	if used := n.resources.Load(); used != nil {
		s.Resources = *used
	}
	// In this order: a founder records its cluster before it stops pursuing it.
	if p := n.founder.pursuing.Load(); p != nil {
		s.Pursuing = p.Cluster
	}
	s.Cluster = n.folder.identity().Cluster
	if !n.admitted.Load() {
		return s
	}
	s.Role, s.Leader = n.role(), n.liveLeader()
	campaigned := time.Duration(n.campaignedAt.Load())
	s.Campaigning = campaigned != 0 && n.uptime()-campaigned < campaignTime
	s.LastIndex = n.raft.LastIndex()
	s.LastTerm, _ = n.store.Term(s.LastIndex)
	s.AppliedIndex, s.DiskBytes = n.replica.applied.Load(), n.store.Usage().DiskBytes
	return s
}

func (n *Node) role() string {
	if !n.admitted.Load() {
		return RoleJoining
	}
	switch self, listed := n.server(n.id); {
	case n.raft.State() == raft.Leader:
		return RoleLeader
	case !listed || self.Suffrage != raft.Voter:
		return RoleNonvoter
	case n.raft.State() == raft.Candidate:
		return RoleCandidate
	default:
		return RoleFollower
	}
}

// survey asks nodes for their status, all at once, and returns the answers by id.
func (n *Node) survey(ctx context.Context, ids []string, timeout time.Duration) map[string]status {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[string]status{}
	for _, id := range ids {
		asking.Go(func() {
			if s, err := statusCall.Call(ctx, n.network, id, struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = s
			}
		})
	}
	asking.Wait()
	return answers
}
