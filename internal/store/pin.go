package store

import (
	"slices"
	"sync"
)

// retention tracks files that have left the layout. Store.mu guards it.
type retention struct {
	pins    map[uint64]int // by the epoch in which they were taken
	retired []retiredFile  // still readable; oldest first
	doomed  []retiredFile  // waiting to be deleted
	spares  []retiredFile  // waiting to be written over
	bytes   int64          // of all three lists

	// The machine goes on applying old entries until it restores an installed snapshot, so an
	// install pins the epoch before it. Zero when there is no such pin.
	restoreEpoch uint64
}

type retiredFile struct {
	span
	died      uint64 // the first epoch whose layout does not list it
	sizeBytes int64
	doubtful  bool // may hold entries that were never committed
}

func (r *retention) retire(sp span, epoch uint64, doubtful bool) {
	r.retired = append(r.retired, retiredFile{span: sp, died: epoch, sizeBytes: sp.diskBytes(), doubtful: doubtful})
	r.bytes += sp.diskBytes()
}

func (r *retention) pinned(f retiredFile) bool {
	covers := func(epoch uint64) bool { return f.file.born <= epoch && epoch < f.died }
	for epoch := range r.pins {
		if covers(epoch) {
			return true
		}
	}
	return r.restoreEpoch != 0 && covers(r.restoreEpoch)
}

// Pin keeps readable, until release is called, every extent of the newest snapshot and every
// entry stored so far. It does not prolong what only an earlier pin keeps: overlapping pins
// would otherwise never free anything.
func (s *Store) Pin() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pinLocked()
}

func (s *Store) pinLocked() func() {
	epoch, pins := s.epoch, s.retention.pins
	pins[epoch]++
	var once sync.Once
	return func() {
		once.Do(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			pins[epoch]--
			if pins[epoch] == 0 {
				delete(pins, epoch)
				s.collect()
			}
		})
	}
}

// endRestore drops an install's pin. The caller holds mu.
func (s *Store) endRestore() {
	if s.retention.restoreEpoch != 0 {
		s.retention.restoreEpoch = 0
		s.collect()
	}
}

// collect dooms the retired files that no pin needs. The caller holds mu.
func (s *Store) collect() {
	r := &s.retention
	doomed, doubt := len(r.doomed), false
	r.retired = slices.DeleteFunc(r.retired, func(f retiredFile) bool {
		// Reads try newer files first. An imported pack must outlast the doubtful segments that
		// it hides, or their bytes would be taken for its bodies.
		if r.pinned(f) || doubt && f.file.kind == packFile {
			doubt = doubt || f.doubtful
			return false
		}
		r.doomed = append(r.doomed, f)
		return true
	})
	if len(r.doomed) > doomed {
		s.wakeCompactor()
	}
}

// deleteDoomed unlinks files, which can be slow, without holding up appends or reads.
func (s *Store) deleteDoomed() error {
	s.mu.Lock()
	doomed := s.retention.doomed
	s.retention.doomed = nil
	s.mu.Unlock()
	for _, f := range doomed {
		s.open.forget(f.file)
		if s.keepAsSpare(f) {
			continue
		}
		if err := s.remove(f.file.name); err != nil {
			return err
		}
		s.mu.Lock()
		s.retention.bytes -= f.sizeBytes
		s.mu.Unlock()
	}
	return nil
}
