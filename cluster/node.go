// Package cluster runs one node's replica: it finds peers, founds or joins a
// cluster, carries commands through Raft into the state machine, and hands the
// effects to sessions. docs/internals/cluster.md describes the protocols.
//
// It may import fsm, internal/command, internal/store and its own sub-packages.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/warren-broker/warren/internal/command"
)

var (
	errStopping   = errors.New("this node is shutting down")
	errNotLeader  = errors.New("this node is not the leader")
	errEpochEnded = fmt.Errorf("the cluster has ended this node's sessions: %w", command.ErrUnavailable)
	errRestored   = fmt.Errorf("this node fell behind and has loaded a snapshot: %w", command.ErrUnavailable)
)

// Node is one member of a cluster. It starts and stops its parts, and its methods
// may be called from any goroutine. Each part knows only those above it.
type Node struct {
	*process
	consensus  *consensus
	replica    *replica
	guard      *rollbackGuard
	leader     *leader
	proposer   *proposer
	membership *membership
	elector    *elector

	admission sync.WaitGroup // the goroutine that may yet start raft
	parts     sync.WaitGroup
	stopOnce  sync.Once
	stopErr   error

	resources atomic.Pointer[Resources]
}

var _ command.Broker = (*Node)(nil)

// Ready returns nil when a client can be served now, and otherwise why not.
func (n *Node) Ready() error {
	switch {
	case n.stopping.Load():
		return errStopping
	case n.ctx.Err() != nil:
		return context.Cause(n.ctx)
	case n.drained.Load():
		return errDrained
	case !n.proposer.inTouch():
		if reason := n.membership.waitReason.Load(); reason != nil {
			return fmt.Errorf("%w: %s", command.ErrUnavailable, *reason)
		}
		if doubt := n.guard.doubt(); doubt != "" {
			return fmt.Errorf("%w: it withholds its vote until it has caught up or all voters are there, because %s", command.ErrUnavailable, doubt)
		}
		return command.ErrUnavailable
	case n.replica.epoch.Load() == nil:
		return errors.New("this node is catching up with the cluster")
	case n.consensus.role() == RoleNonvoter:
		// A rolling restart moves on once a node is ready, and must be able to count on its vote.
		return errors.New("this node does not vote yet")
	}
	return nil
}

// Failed yields the error, if any, that has put the node out of service for good. Stop it then.
func (n *Node) Failed() <-chan error { return n.failed }
