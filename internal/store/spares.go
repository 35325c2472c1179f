package store

import (
	"time"
)

// A dead segment's file is written over by a new one. Its blocks and its pages of the kernel's
// cache exist already, so a sync writes nothing else, and the disk has nothing to free.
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
	if f.file.kind != segmentFile || !f.file.sealed() || len(r.spares) >= maxSpares {
		return false
	}
	r.spares = append(r.spares, f)
	s.spareTimer.Reset(spareLifetime)
	return true
}

func (s *Store) takeSpare() (name string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.retention
	if len(r.spares) == 0 {
		return "", false
	}
	spare := r.spares[0]
	r.spares = r.spares[1:]
	r.bytes -= spare.sizeBytes
	return spare.file.name, true
}

// createOrReuse opens the file of a new segment. What a spare holds cannot pass for its entries,
// whose digests and markers depend on a new salt.
func (s *Store) createOrReuse(name string) (handle File, reused bool, err error) {
	disk := s.options.FS
	spare, found := s.takeSpare()
	if !found {
		handle, err = disk.Create(s.path(name))
		return handle, false, err
	}
	if err := disk.Rename(s.path(spare), s.path(name)); err != nil {
		return nil, false, err
	}
	handle, err = disk.Open(s.path(name), true)
	return handle, true, err
}

func (s *Store) deleteSpares() error {
	for {
		name, found := s.takeSpare()
		if !found {
			return nil
		}
		if err := s.remove(name); err != nil {
			return err
		}
	}
}

func (s *Store) remove(name string) error {
	return s.write(name, func() error { return s.options.FS.Remove(s.path(name)) })
}
