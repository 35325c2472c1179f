package cluster

import (
	"context"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// recordCommits keeps the disk away from the goroutine that applies the log.
func (g *rollbackGuard) recordCommits() {
	recorded := g.committed.Load()
	moved := func() bool { return g.replica.applied.Load() > recorded }
	for g.replica.progress.until(g.ctx, moved) == nil {
		recorded = g.replica.applied.Load()
		if term, known := g.store.Term(recorded); known {
			g.mu.Lock()
			g.progress.CommitIndex, g.progress.CommitTerm = recorded, term
			g.mu.Unlock()
			g.save()
		}
		pause(g.ctx, progressInterval, nil)
	}
}

// Committed implements raftnet.Guard.
func (g *rollbackGuard) Committed() uint64 { return max(g.committed.Load(), g.replica.applied.Load()) }

// SharesLog implements raftnet.Guard. A node that is serving has not been away, and pays nothing.
func (g *rollbackGuard) SharesLog(leader string, term, committed uint64) bool {
	if g.replica.epoch.Load() != nil || g.compared == (leaderTerm{leader, term}) {
		return true
	}
	ctx, cancel := context.WithTimeout(g.ctx, surveyTimeout)
	defer cancel()
	if own, err := g.entrySum(ctx, committed); err == nil {
		theirs, err := callSince2(ctx, g.network, leader, entrySumCall, committed)
		if err == nil && theirs != own {
			return false
		}
	}
	g.compared = leaderTerm{leader, term}
	return true
}

// entrySum tells commands apart, by their stamps if by nothing else.
func (g *rollbackGuard) entrySum(_ context.Context, index uint64) (uint32, error) {
	if !g.consensus.admitted.Load() {
		return 0, errNotStarted
	}
	var entry raft.Log
	if err := g.store.GetLog(index, &entry); err != nil {
		return 0, err
	}
	return crc32.Checksum(entry.Data, castagnoli), nil
}

// Contradicted implements raftnet.Guard.
func (g *rollbackGuard) Contradicted(leader string, index uint64) {
	g.fail(fmt.Errorf("the leader %q lacks log entry %d, which was committed, so a node has voted from an older copy of its data folder. "+
		"Data folder %s still has the entry. To keep it, stop all nodes and run 'warren recover' here; to give it up, empty this folder",
		g.consensus.memberName(leader), index, g.config.DataDir))
}
