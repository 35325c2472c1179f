package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/warren-broker/warren/internal/store"
)

// Backup opens a copy of the state, with its message bodies, that has all that was
// confirmed before the call. ctx bounds only the opening. Until the copy is
// closed, this node frees none of the disk space that it refers to.
func (n *Node) Backup(ctx context.Context) (backup io.ReadCloser, sizeBytes int64, err error) {
	if err := n.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	for needed, failing := n.replica.applied.Load(), time.Now(); ; {
		backup, sizeBytes, err = n.openSnapshot(ctx, needed)
		if err == nil {
			return backup, sizeBytes, nil
		}
		// Raft takes no snapshot during a change of members, and a newer one may replace ours.
		if !pause(ctx, backoff(failing, time.Second), nil) || n.ctx.Err() != nil {
			return nil, 0, fmt.Errorf("take a snapshot: %w", errors.Join(err, ctx.Err()))
		}
	}
}

func (n *Node) openSnapshot(ctx context.Context, needed uint64) (io.ReadCloser, int64, error) {
	if n.snapshotIndex() < needed {
		if err := await(ctx, n.consensus.raft.Snapshot()); err != nil {
			return nil, 0, err
		}
	}
	list, err := n.store.Snapshots().List()
	if err != nil || len(list) == 0 || list[0].Index < needed {
		return nil, 0, errors.Join(err, store.ErrStaleSnapshot)
	}
	meta, stream, err := n.store.Snapshots().Open(list[0].ID)
	if err != nil {
		return nil, 0, err
	}
	return stream, meta.Size, nil
}
