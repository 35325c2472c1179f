package cluster

import (
	"errors"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/store"
)

// haltingLog halts when an entry cannot be read.
type haltingLog struct {
	*store.Store
	consensus *consensus
}

func (l haltingLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.Store.GetLog(index, entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		l.consensus.halt(err)
	}
	return err
}

func (l haltingLog) StoreLogs(entries []*raft.Log) error {
	if l.consensus.transport.MayStoreAhead(entries) {
		return l.StoreAhead(entries)
	}
	return l.Store.StoreLogs(entries)
}
