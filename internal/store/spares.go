package store

import (
	"math"
	"slices"
	"time"
)

// The file of a dead segment or snapshot is written over by a new one. Its blocks and its pages of
// the kernel's cache exist already, so a sync writes nothing else, and the disk has nothing to free.
// BenchmarkAppendAndReclaim shows the gain.
const (
	// maxSpares covers the segments that one snapshot frees.
	maxSpares = 6

	// spareLifetime is how long spares wait for use before their space is given back.
	spareLifetime = 5 * time.Second
)

// keepAsSpare tells whether a file that nothing needs is kept. No manifest lists it, so the next
// Open deletes it.
func (s *Store) keepAsSpare(f retiredFile) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.retention
	if !f.file.sealed() || !r.wantsSpare(f.file.kind) {
		return false
	}
	r.spares = append(r.spares, f)
	s.spareTimer.Reset(spareLifetime)
	return true
}

func (r *retention) wantsSpare(kind fileKind) bool {
	kept := 0
	for _, spare := range r.spares {
		if spare.file.kind == kind {
			kept++
		}
	}
	return kind == segmentFile && kept < maxSpares || kind == snapshotFile && kept == 0
}

// takeSpare takes the oldest of some kinds.
func (s *Store) takeSpare(kinds ...fileKind) (spare retiredFile, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.retention
	i := slices.IndexFunc(r.spares, func(f retiredFile) bool { return slices.Contains(kinds, f.file.kind) })
	if i < 0 {
		return spare, false
	}
	spare = r.spares[i]
	r.spares = slices.Delete(r.spares, i, i+1)
	r.bytes -= spare.sizeBytes
	return spare, true
}

// createOrReuse opens a new file. What a spare holds cannot pass for a segment's entries, whose
// digests and markers depend on a new salt. A snapshot is cut to its size before a manifest lists it.
func (s *Store) createOrReuse(f *file) (handle File, reused bool, err error) {
	disk, name := s.options.FS, f.name
	spare, found := s.takeSpare(f.kind)
	if !found {
		handle, err = disk.Create(s.path(name))
		return handle, false, err
	}
	if err := disk.Rename(s.path(spare.file.name), s.path(name)); err != nil {
		return nil, false, err
	}
	handle, err = disk.Open(s.path(name), true)
	return handle, true, err
}

func (s *Store) deleteSpares() error { return s.makeRoom(math.MaxInt64) }

// makeRoom deletes spares until that many bytes are given back, or none is left.
func (s *Store) makeRoom(bytes int64) error {
	for bytes > 0 {
		spare, found := s.takeSpare(segmentFile, snapshotFile)
		if !found {
			break
		}
		if err := s.remove(spare.file.name); err != nil {
			return err
		}
		bytes -= spare.sizeBytes
	}
	return nil
}

func (s *Store) remove(name string) error {
	return s.write(name, func() error { return s.options.FS.Remove(s.path(name)) })
}
