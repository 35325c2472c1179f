package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

const (
	storageInterval = time.Second

	// busyReviewInterval spaces out, under traffic, a count that visits every queue.
	busyReviewInterval = 10 * time.Second

	// maxHeldLogBytes, plus the size of an install, bounds the log kept for a lagging member.
	maxHeldLogBytes = 1 << 30
)

// housekeeper decides when to snapshot and how much of the log to keep.
type housekeeper struct {
	node *Node
	hold uint64

	slowest uint64 // the leader's last word on slowestMatch

	seenIndex, reviewedIndex uint64
	reviewedAt               time.Time
	snapshotIndex            uint64
	storedAtSnapshot         int64 // the machine's count of body bytes
}

func (n *Node) keepStorage() {
	h := housekeeper{node: n, reviewedAt: time.Now()}
	for pause(n.ctx, storageInterval, n.replica.grown) {
		h.moveHold()
		if h.snapshotDue() {
			h.snapshot()
		}
	}
}

func (h *housekeeper) snapshotDue() bool {
	n := h.node
	usage, applied, covered := n.store.Usage(), n.replica.applied.Load(), n.snapshotIndex()
	idle := applied == h.seenIndex
	h.seenIndex = applied
	if applied <= covered {
		return false
	}
	// A large state is written less often, so that its cost per byte of traffic stays level.
	if usage.BytesSinceSnapshot >= max(n.config.SnapshotEveryBytes, usage.SnapshotBytes) {
		return true
	}
	if applied == h.reviewedIndex || !idle && time.Since(h.reviewedAt) < busyReviewInterval {
		return false
	}
	h.reviewedIndex, h.reviewedAt = applied, time.Now()
	before := h.storedAtSnapshot
	if covered != h.snapshotIndex {
		before = usage.LiveBytes // the snapshot was installed, or is from an earlier process
	}
	// Unlike the store, the machine does not count envelopes. Empty messages have nothing else.
	stored := h.storedBytes()
	reclaimable := usage.BytesSinceSnapshot + max(before-stored, usage.LiveBytes-2*stored)
	return reclaimable >= max(n.config.SnapshotEveryBytes/4, usage.SnapshotBytes) &&
		(idle || before-stored >= n.config.SnapshotEveryBytes/4)
}

func (h *housekeeper) storedBytes() (stored int64) {
	h.node.replica.with(func(m *fsm.Machine) { stored = m.StoredBytes() })
	return stored
}

func (h *housekeeper) snapshot() {
	n := h.node
	stored, began := h.storedBytes(), time.Now()
	switch err := await(n.ctx, n.raft.Snapshot()); {
	case err == nil:
		n.counts.snapshots.Add(1)
		n.config.Timers.Snapshot.since(began)
		h.snapshotIndex, h.storedAtSnapshot = n.snapshotIndex(), stored
	case n.ctx.Err() == nil && !errors.Is(err, raft.ErrNothingNewToSnapshot):
		// A failed disk has stopped the node by now. Anything else passes.
		n.log.Debug("snapshot put off", "error", err)
		h.reviewedIndex = 0
	}
}

// moveHold keeps the trailing log, and what live members still need.
// Followers keep that too, because one of them is the next leader.
func (h *housekeeper) moveHold() {
	n := h.node
	hold := n.store.IndexWithin(n.config.TrailingLogBytes)
	if n.raft.State() == raft.Leader {
		h.slowest = n.slowestMatch()
	} else if h.slowest < hold {
		h.askForSlowest()
	}
	if h.slowest < hold {
		limit := n.store.IndexWithin(maxHeldLogBytes + n.store.Usage().LiveBytes)
		hold = min(hold, max(h.slowest, limit))
	}
	if hold == h.hold {
		return
	}
	h.hold = hold
	n.store.HoldLog(hold)
	if first, _ := n.store.FirstIndex(); first != 0 && first < min(hold, n.snapshotIndex()+1) {
		// Deleting nothing new makes the store apply its last deletion again, in the background.
		_ = n.store.DeleteRange(0, 0) // a failure has gone to OnFailure
	}
}

// askForSlowest keeps the last answer while no leader gives one.
func (h *housekeeper) askForSlowest() {
	n := h.node
	leader := n.liveLeader()
	if leader == "" {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, surveyTimeout)
	defer cancel()
	if slowest, err := slowestCall.Call(ctx, n.network, leader, struct{}{}); err == nil {
		h.slowest = slowest
	}
}

// slowestMatch is, on the leader, the last index that every live member has.
func (n *Node) slowestMatch() uint64 {
	slowest := n.raft.LastIndex()
	for _, id := range n.otherMembers() {
		if p := n.transport.Progress(raft.ServerID(id)); p.Match < slowest && (p.Answering || n.hasOpenEpoch(id)) {
			slowest = p.Match
		}
	}
	return slowest
}

func (n *Node) hasOpenEpoch(id string) (open bool) {
	n.replica.with(func(m *fsm.Machine) {
		e, _ := m.Epoch(command.NodeID(id))
		open = e.Open
	})
	return open
}
