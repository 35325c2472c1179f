package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/store"
)

// halt stops the node, and ends the calling goroutine of raft's. Given the error,
// raft would panic or try the disk again; and it must not go on as if there were none.
func (n *Node) halt(err error) {
	n.fail(err)
	runtime.Goexit()
}

// haltingLog halts when an entry cannot be read.
type haltingLog struct {
	*store.Store
	node *Node
}

func (l haltingLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.Store.GetLog(index, entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		l.node.halt(err)
	}
	return err
}

func (l haltingLog) StoreLogs(entries []*raft.Log) error {
	if l.node.transport.MayStoreAhead(entries) {
		return l.StoreAhead(entries)
	}
	return l.Store.StoreLogs(entries)
}

// newRaft has a goroutine of its own, since starting can halt too.
func (n *Node) newRaft() (r *raft.Raft, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r, err = raft.NewRaft(n.raftConfig(), n.replica, haltingLog{n.store, n}, &ballots{node: n}, n.store.Snapshots(), n.transport)
	}()
	<-done
	if r != nil {
		return r, nil
	}
	if cause := context.Cause(n.ctx); cause != nil {
		return nil, cause
	}
	return nil, fmt.Errorf("start raft in %s: %w", n.config.DataDir, err)
}
