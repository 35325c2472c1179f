package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/command"
)

const (
	storageInterval = time.Second

	// busyReviewInterval spaces out, under traffic, a count that visits every queue.
	busyReviewInterval = 10 * time.Second

	// usersInterval spaces out the snapshots that are taken only because users have changed.
	usersInterval = 10 * time.Second

	// maxHeldLogBytes, plus the size of an install, bounds the log kept for a lagging member.
	maxHeldLogBytes = 1 << 30
)

// snapshotter decides when to snapshot and how much of the log to keep.
type snapshotter struct {
	*replica
	hold uint64

	slowest uint64 // the leader's last word on slowestMatch

	seenIndex, reviewedIndex uint64
	reviewedAt, usersSavedAt time.Time
	takenAt                  uint64 // the index of the last snapshot taken here
	storedAtSnapshot         int64  // the machine's count of body bytes
}

func (r *replica) keepStorage() {
	h := snapshotter{replica: r, reviewedAt: time.Now()}
	for pause(r.ctx, beat.Until(storageInterval), r.grown) {
		h.moveHold()
		if h.snapshotDue() || h.usersDue() {
			h.snapshot()
		}
	}
}

func (h *snapshotter) snapshotDue() bool {
	usage, applied, covered := h.store.Usage(), h.applied.Load(), h.snapshotIndex()
	idle := applied == h.seenIndex
	h.seenIndex = applied
	if applied <= covered {
		return false
	}
	// A large state is written less often, so that its cost per byte of traffic stays level.
	if usage.BytesSinceSnapshot >= max(h.config.SnapshotEveryBytes, usage.SnapshotBytes) {
		return true
	}
	if applied == h.reviewedIndex || !idle && time.Since(h.reviewedAt) < busyReviewInterval {
		return false
	}
	h.reviewedIndex, h.reviewedAt = applied, time.Now()
	before := h.storedAtSnapshot
	if covered != h.takenAt {
		before = usage.LiveBytes // the snapshot was installed, or is from an earlier process
	}
	// The store counts a little more than the machine: the gaps between messages, and the pages of queues.
	stored := h.storedBytes()
	reclaimable := usage.BytesSinceSnapshot + max(before-stored, usage.LiveBytes-2*stored)
	return reclaimable >= max(h.config.SnapshotEveryBytes/4, usage.SnapshotBytes) &&
		(idle || before-stored >= h.config.SnapshotEveryBytes/4)
}

// usersDue serves a node that restarts without a majority. It can apply no entry, and
// so checks the login of an operator, who asks what is wrong, against its snapshot.
func (h *snapshotter) usersDue() bool {
	var changed uint64
	h.with(func(m *fsm.Machine) { changed = m.UsersChanged() })
	if changed <= h.snapshotIndex() || time.Since(h.usersSavedAt) < usersInterval {
		return false
	}
	h.usersSavedAt = time.Now()
	return true
}

func (h *snapshotter) storedBytes() (stored int64) {
	h.with(func(m *fsm.Machine) { stored = m.StoredBytes() })
	return stored
}

func (h *snapshotter) snapshot() {
	stored, began := h.storedBytes(), time.Now()
	switch err := await(h.ctx, h.consensus.raft.Snapshot()); {
	case err == nil:
		h.snapshots.Add(1)
		h.config.Timers.Snapshot.since(began)
		h.takenAt, h.storedAtSnapshot = h.snapshotIndex(), stored
	case h.ctx.Err() == nil && !errors.Is(err, raft.ErrNothingNewToSnapshot):
		// A failed disk has stopped the node by now. Anything else passes.
		h.log.Debug("snapshot put off", "error", err)
		h.reviewedIndex = 0
	}
}

// moveHold keeps the trailing log, and what live members still need.
// Followers keep that too, because one of them is the next leader.
func (h *snapshotter) moveHold() {
	hold := h.store.IndexWithin(h.config.TrailingLogBytes)
	if h.consensus.raft.State() == raft.Leader {
		h.slowest = h.slowestMatch()
	} else if h.slowest < hold {
		h.askForSlowest()
	}
	if h.slowest < hold {
		limit := h.store.IndexWithin(maxHeldLogBytes + h.store.Usage().LiveBytes)
		hold = min(hold, max(h.slowest, limit))
	}
	if hold == h.hold {
		return
	}
	h.hold = hold
	h.store.HoldLog(hold)
	if first, _ := h.store.FirstIndex(); first != 0 && first < min(hold, h.snapshotIndex()+1) {
		// Deleting nothing new makes the store apply its last deletion again, in the background.
		_ = h.store.DeleteRange(0, 0) // a failure has gone to OnFailure
	}
}

// askForSlowest keeps the last answer while no leader gives one.
func (h *snapshotter) askForSlowest() {
	leader := h.consensus.liveLeader()
	if leader == "" {
		return
	}
	ctx, cancel := context.WithTimeout(h.ctx, surveyTimeout)
	defer cancel()
	if slowest, err := slowestCall.Call(ctx, h.network, leader, struct{}{}); err == nil {
		h.slowest = slowest
	}
}

// slowestMatch is, on the leader, the last index that every live member has.
func (r *replica) slowestMatch() uint64 {
	slowest := r.consensus.raft.LastIndex()
	for _, id := range r.consensus.otherMembers() {
		if p := r.consensus.transport.Progress(raft.ServerID(id)); p.Match < slowest && (p.Answering || r.hasOpenEpoch(id)) {
			slowest = p.Match
		}
	}
	return slowest
}

func (r *replica) hasOpenEpoch(id string) (open bool) {
	r.with(func(m *fsm.Machine) {
		e, _ := m.Epoch(command.NodeID(id))
		open = e.Open
	})
	return open
}
