package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// sharedReads lets callers of CatchUp share one question to the leader, so
// that a thousand logins cost a few round trips.
type sharedReads struct {
	turn     chan struct{} // held by the caller that asks
	begun    atomic.Uint64
	finished uint64 // the number of the last round that succeeded; guarded by turn
}

// CatchUp implements command.Querier. It rides out an election, and returns
// command.ErrUnavailable once the node is out of touch.
func (n *Node) CatchUp(ctx context.Context) error { return n.proposer.catchUp(ctx) }

func (p *proposer) catchUp(ctx context.Context) error {
	earlier := p.reads.begun.Load()
	select {
	case p.reads.turn <- struct{}{}:
		defer func() { <-p.reads.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for failing := time.Now(); p.reads.finished <= earlier; {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !p.inTouch() || p.ctx.Err() != nil {
			return command.ErrUnavailable
		}
		changed, round := p.consensus.changed.wait(), p.reads.begun.Add(1)
		if u := p.leaderConn.Load(); u != nil && p.catchUpWith(ctx, u) == nil {
			p.reads.finished = round
		} else {
			pause(ctx, backoff(failing, 100*time.Millisecond), changed)
		}
	}
	return nil
}

func (p *proposer) catchUpWith(ctx context.Context, u *leaderConn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.ctx, cancel)()
	index, err := readIndexCall.Call(ctx, p.network, u.leader, struct{}{})
	if err != nil {
		return err
	}
	return p.replica.progress.until(ctx, func() bool { return p.replica.applied.Load() >= index })
}

// Query implements command.Querier.
func (n *Node) Query(read func(command.View)) { n.replica.query(read) }

// Changed implements command.Querier.
func (n *Node) Changed() <-chan struct{} { return n.replica.revised.wait() }
