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
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/discovery"
	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/cluster/internal/raftnet"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

var (
	errStopping   = errors.New("this node is shutting down")
	errNotLeader  = errors.New("this node is not the leader")
	errEpochEnded = fmt.Errorf("the cluster has ended this node's sessions: %w", command.ErrUnavailable)
	errRestored   = fmt.Errorf("this node fell behind and has loaded a snapshot: %w", command.ErrUnavailable)
)

// Node is one member of a cluster. Its methods may be called from any goroutine.
type Node struct {
	config  Config
	id      string
	started time.Time
	log     *slog.Logger

	ctx       context.Context // ends when the node fails or stops
	cancel    context.CancelCauseFunc
	failed    chan error
	failOnce  sync.Once
	stopping  atomic.Bool
	stopOnce  sync.Once
	stopErr   error
	admission sync.WaitGroup // the goroutine that may yet start raft
	workers   sync.WaitGroup

	folder  *folder
	store   *store.Store
	replica *replica
	network *peer.Network
	gossip  *discovery.Gossip // nil for a node without peer ports
	found   bell              // gossip or a founder has news
	founder founder

	// raft and transport may be read once admitted is true.
	admitted  atomic.Bool
	raft      *raft.Raft
	transport *raftnet.Transport

	changed    broadcast // of raft's state, the leader, or any of the next four
	leading    atomic.Pointer[leadership]
	uplink     atomic.Pointer[uplink]
	epoch      atomic.Pointer[epoch]
	lostLeader atomic.Pointer[reign]

	touchedAt    atomic.Int64 // the uptime at which a leader last counted this node alive
	campaignedAt atomic.Int64 // the uptime at which it last called an early election
	watchdog     *time.Timer
	heldEpoch    atomic.Bool
	drained      atomic.Bool
	resources    atomic.Pointer[Resources]
	token        atomic.Uint64          // of the epoch that it last asked for
	obstacle     atomic.Pointer[string] // why the node has no cluster or leader yet

	reads  sharedReads
	alarms sync.Map // command.Resource to bool
	counts counts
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
	case !n.inTouch():
		if obstacle := n.obstacle.Load(); obstacle != nil {
			return fmt.Errorf("%w: %s", command.ErrUnavailable, *obstacle)
		}
		return command.ErrUnavailable
	case n.epoch.Load() == nil:
		return errors.New("this node is catching up with the cluster")
	case n.role() == RoleNonvoter:
		// A rolling restart moves on once a node is ready, and must be able to count on its vote.
		return errors.New("this node does not vote yet")
	}
	return nil
}

// Failed yields the error, if any, that has put the node out of service for good. Stop it then.
func (n *Node) Failed() <-chan error { return n.failed }

// fail cuts the node off at once, so that peers need not wait for its process to end.
func (n *Node) fail(err error) {
	n.failOnce.Do(func() {
		if n.ctx.Err() == nil {
			n.failed <- err
			n.cancel(err)
		}
	})
}

// waitFor records, and logs once, what keeps the node from serving.
func (n *Node) waitFor(level slog.Level, format string, args ...any) {
	obstacle := fmt.Sprintf(format, args...)
	if old := n.obstacle.Swap(&obstacle); old == nil || *old != obstacle {
		n.log.Log(n.ctx, level, "not serving yet", "reason", obstacle)
	}
}

func (n *Node) uptime() time.Duration { return time.Since(n.started) }

// reign is a leader in one term. The leader is empty while none is known.
type reign struct {
	leader string
	term   uint64
}

func (n *Node) reign() reign {
	_, id := n.raft.LeaderWithID()
	return reign{string(id), n.raft.CurrentTerm()}
}

// servers is raft's latest configuration. A server's address there is its node name.
func (n *Node) servers() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

// otherMembers lists ids.
func (n *Node) otherMembers() (ids []string) {
	for _, s := range n.servers() {
		if string(s.ID) != n.id {
			ids = append(ids, string(s.ID))
		}
	}
	return ids
}

func (n *Node) server(id string) (raft.Server, bool) {
	for _, s := range n.servers() {
		if string(s.ID) == id {
			return s, true
		}
	}
	return raft.Server{}, false
}

func (n *Node) serverNamed(name string) (raft.Server, bool) {
	for _, s := range n.servers() {
		if string(s.Address) == name {
			return s, true
		}
	}
	return raft.Server{}, false
}
