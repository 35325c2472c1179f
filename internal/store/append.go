package store

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// pendingSync belongs to the one batch that may be in the log before it is durable.
type pendingSync struct {
	first uint64
	done  chan struct{}
	err   error
}

// StoreLog appends one entry.
func (s *Store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs appends entries and syncs them. It keeps their Data, which must never change again.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	if len(logs) == 0 {
		return nil
	}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	framed, err := s.writeBatch(logs)
	if err != nil {
		return err
	}
	end := s.active.sums.size
	if err := s.syncBatch(); err != nil {
		return err
	}
	s.publishAppend(logs, end, framed)
	return nil
}

// StoreAhead is StoreLogs that returns while the sync runs. The entries can be read at once,
// but count as stored only after AwaitSync. Every other change waits for that sync.
func (s *Store) StoreAhead(logs []*raft.Log) error {
	if len(logs) == 0 {
		return nil
	}
	s.writeMu.Lock()
	framed, err := s.writeBatch(logs)
	if err != nil {
		s.writeMu.Unlock()
		return err
	}
	pending := &pendingSync{first: logs[0].Index, done: make(chan struct{})}
	s.pending.Store(pending)
	s.publishAppend(logs, s.active.sums.size, framed)
	go func() {
		defer s.writeMu.Unlock()
		defer close(pending.done)
		pending.err = s.syncBatch()
		if pending.err == nil {
			s.pending.Store(nil)
		}
	}()
	return nil
}

// Synced tells whether the log's entries up to index are durable.
func (s *Store) Synced(index uint64) bool {
	pending := s.pending.Load()
	return pending == nil || index < pending.first
}

// AwaitSync returns once the log's entries up to index are durable, or never will be.
func (s *Store) AwaitSync(index uint64) error {
	pending := s.pending.Load()
	if pending == nil || index < pending.first {
		return nil
	}
	select {
	case <-pending.done:
		return pending.err
	case <-s.hung:
		return s.writable()
	}
}

// writeBatch returns the bytes that the batch takes with its framing. The caller holds writeMu.
func (s *Store) writeBatch(logs []*raft.Log) (int64, error) {
	size := entriesBytes(logs)
	if size > maxBatchBytes {
		return 0, fmt.Errorf("a batch of %d bytes is over the limit of %d", size, int64(maxBatchBytes))
	}
	if err := s.checkContiguous(logs); err != nil {
		return 0, err
	}
	framed := batchHeaderBytes + size + batchTrailerBytes + markerBytes
	if w := s.active; w == nil || w.sums.size+framed > w.capacity || logs[0].Index != s.layout.last+1 {
		if err := s.roll(logs[0].Index, framed); err != nil {
			return 0, err
		}
	}
	return framed, s.write(s.active.file.name, func() error { return s.active.append(logs, size) })
}

func (s *Store) syncBatch() error {
	began := time.Now()
	err := s.write(s.active.file.name, s.active.sync)
	if err == nil && s.options.ObserveSync != nil {
		s.options.ObserveSync(time.Since(began))
	}
	return err
}

func (s *Store) checkContiguous(logs []*raft.Log) error {
	next := s.layout.last + 1
	if s.layout.first > s.layout.last {
		next = max(next, logs[0].Index) // an empty log may start anywhere further on
	}
	for _, log := range logs {
		if log.Index != next {
			return fmt.Errorf("cannot append entry %d where entry %d belongs", log.Index, next)
		}
		next++
	}
	return nil
}

func (s *Store) publishAppend(logs []*raft.Log, markerAt, framedBytes int64) {
	s.active.publish()
	for _, log := range logs {
		s.cache.add(*log)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, log := range logs {
		s.layout.extend(log.Term)
	}
	tail := &s.layout.spans[len(s.layout.spans)-1]
	tail.last, tail.end = s.layout.last, markerAt+markerBytes
	s.usage.DiskBytes += framedBytes
	s.usage.LogBytes += framedBytes
	s.usage.BytesSinceSnapshot += framedBytes
	s.discarded = 0
	s.endRestore()
}

// roll starts a segment for the entries from first on, with room for at least one batch.
func (s *Store) roll(first uint64, batchBytes int64) error {
	if err := s.sealActive(); err != nil {
		return err
	}
	w, err := s.createSegment(max(s.options.SegmentBytes, fileHeaderBytes+batchBytes))
	if err != nil {
		return err
	}
	s.active = w
	next := s.layout.clone()
	if first != next.last+1 {
		next.restartAt(first)
	}
	next.spans = append(next.spans, span{file: w.file, first: first, last: first - 1, end: fileHeaderBytes})
	next.activeSalt, next.activeBytes = w.salt, w.capacity
	return s.commit(next)
}
