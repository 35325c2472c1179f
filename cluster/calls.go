package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

const surveyTimeout = time.Second

// The calls between nodes. Their names and fields are part of the peer protocol.
const (
	// Any node answers these.
	statusCall     peer.Method[struct{}, status]    = "status"
	conditionCall  peer.Method[struct{}, condition] = "condition"
	promiseCall    peer.Method[plan, struct{}]      = "promise"
	hashCall       peer.Method[uint64, stateHash]   = "hash"
	dismissCall    peer.Method[struct{}, struct{}]  = "dismiss"
	setDrainedCall peer.Method[bool, struct{}]      = "set-drained"

	// Only the leader answers these.
	joinCall      peer.Method[joinRequest, joinAnswer] = "join"
	readIndexCall peer.Method[struct{}, uint64]        = "read-index"
	slowestCall   peer.Method[struct{}, uint64]        = "slowest-match"
	markCall      peer.Method[order, verdict]          = "mark"
	removeCall    peer.Method[order, verdict]          = "remove"
	resizeCall    peer.Method[order, verdict]          = "resize"
	transferCall  peer.Method[order, verdict]          = "transfer"
	drainCall     peer.Method[order, verdict]          = "drain"

	// These came with machine version 2, and go through callSince2.
	seenCall     peer.Method[string, uint64] = "seen-applied"
	entrySumCall peer.Method[uint64, uint32] = "entry-sum"
)

var errOldBuild = errors.New("the node's build lacks the call")

// callSince2 keeps a newer call away from a node whose build does not have it.
func callSince2[Request, Response any](ctx context.Context, network *peer.Network, id string, call peer.Method[Request, Response], r Request) (none Response, err error) {
	s, err := statusCall.Call(ctx, network, id, struct{}{})
	switch {
	case err != nil:
		return none, err
	case s.MachineVersion < 2:
		return none, errOldBuild
	}
	return call.Call(ctx, network, id, r)
}

func (n *Node) methods() peer.Methods {
	set := peer.Methods{}
	statusCall.Answer(set, func(context.Context, struct{}) (status, error) { return n.status(), nil })
	conditionCall.Answer(set, n.condition)
	promiseCall.Answer(set, func(_ context.Context, p plan) (struct{}, error) { return struct{}{}, n.membership.promise(p) })
	hashCall.Answer(set, n.replica.hashAt)
	dismissCall.Answer(set, n.dismiss)
	setDrainedCall.Answer(set, n.setDrained)
	seenCall.Answer(set, n.guard.seenApplied)
	entrySumCall.Answer(set, n.guard.entrySum)

	joinCall.Answer(set, onLeader(n.leader, (*leadership).admit))
	readIndexCall.Answer(set, onLeader(n.leader, (*leadership).readIndex))
	slowestCall.Answer(set, onLeader(n.leader, func(l *leadership, _ context.Context, _ struct{}) (uint64, error) {
		return l.replica.slowestMatch(), nil
	}))
	markCall.Answer(set, onLeader(n.leader, (*leadership).markForHashing))
	removeCall.Answer(set, onLeader(n.leader, (*leadership).remove))
	resizeCall.Answer(set, onLeader(n.leader, (*leadership).resize))
	transferCall.Answer(set, onLeader(n.leader, (*leadership).transfer))
	drainCall.Answer(set, onLeader(n.leader, (*leadership).drain))
	return set
}

// onLeader makes a call that only the leader answers.
func onLeader[Request, Response any](d *leader, answer func(*leadership, context.Context, Request) (Response, error)) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, r Request) (Response, error) {
		l := d.awaitLeadership(ctx)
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
