package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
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
func (n *Node) CatchUp(ctx context.Context) error {
	earlier := n.reads.begun.Load()
	select {
	case n.reads.turn <- struct{}{}:
		defer func() { <-n.reads.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for failing := time.Now(); n.reads.finished <= earlier; {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !n.inTouch() || n.ctx.Err() != nil {
			return command.ErrUnavailable
		}
		changed, round := n.changed.wait(), n.reads.begun.Add(1)
		if u := n.uplink.Load(); u != nil && n.catchUp(ctx, u) == nil {
			n.reads.finished = round
		} else {
			pause(ctx, backoff(failing, 100*time.Millisecond), changed)
		}
	}
	return nil
}

func (n *Node) catchUp(ctx context.Context, u *uplink) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.ctx, cancel)()
	var index uint64
	if u.local != nil {
		index, err = u.local.readIndex(ctx, struct{}{})
	} else {
		index, err = readIndexCall.Call(ctx, n.network, u.leader, struct{}{})
	}
	if err != nil {
		return err
	}
	return n.replica.progress.until(ctx, func() bool { return n.replica.applied.Load() >= index })
}

// Query implements command.Querier.
func (n *Node) Query(read func(command.View)) {
	n.replica.with(func(m *fsm.Machine) { read(m.View()) })
}

// Changed implements command.Querier.
func (n *Node) Changed() <-chan struct{} { return n.replica.revised.wait() }

// Read implements command.Bodies.
func (n *Node) Read(extent command.Extent) ([]byte, error) { return n.store.Read(store.Extent(extent)) }

// Pin implements command.Bodies.
func (n *Node) Pin() (release func()) { return n.store.Pin() }

// NewReader implements command.Bodies.
func (n *Node) NewReader() command.BodyReader { return bodyReader{n.store.NewReader()} }

type bodyReader struct{ *store.Reader }

func (r bodyReader) Read(extent command.Extent) ([]byte, error) {
	return r.Reader.Read(store.Extent(extent))
}
