package store

import (
	"errors"
	"math"
	"slices"
)

// sweepMark identifies the input of a sweep, so that the same one is not done twice.
type sweepMark struct {
	snapshot *file
	before   uint64
}

func (s *Store) wakeCompactor() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) compactWhenWoken() {
	for {
		select {
		case <-s.closing:
			return
		case <-s.spareTimer.C:
			_ = s.deleteSpares() // a failure has gone to OnFailure
		case <-s.wake:
			// What stops the store has gone to OnFailure.
			if err := s.Compact(); err != nil && !errors.Is(err, ErrClosed) && s.writable() == nil {
				s.options.Logger.Error("compaction failed", "error", err)
			}
		}
	}
}

// Compact applies the last prefix deletion again under the current hold, deletes the files that
// nothing needs, and copies the survivors of sparse ones forward.
func (s *Store) Compact() error {
	s.compactMu.Lock()
	defer s.compactMu.Unlock()
	if err := s.writable(); err != nil {
		return err
	}
	s.writeMu.Lock()
	err := s.trimPrefix()
	s.writeMu.Unlock()
	if err == nil {
		err = s.deleteDoomed()
	}
	if err != nil {
		return err
	}
	return s.sweep()
}

// sweep works on the files before the log, whose only use is to hold the snapshot's live bytes.
func (s *Store) sweep() error {
	s.writeMu.Lock()
	l := s.layout.clone()
	mark := sweepMark{snapshot: l.snapshot.file, before: min(l.first, l.snapshot.index+1)}
	if s.active != nil {
		mark.before = min(mark.before, l.spans[len(l.spans)-1].first)
	}
	spans := l.spans[:len(l.spans)-len(l.spansFrom(mark.before))]
	if n := len(spans); n > 0 && !spans[n-1].file.sealed() {
		spans = spans[:n-1] // a segment whose first append failed
	}
	release := s.Pin()
	s.writeMu.Unlock()
	defer release()
	if len(spans) == 0 || mark == s.swept {
		return nil
	}
	live, err := s.readLiveSet(l.snapshot.file)
	if err != nil {
		return err
	}
	release()

	dead, groups := planSweep(spans, live, s.options.SegmentBytes)
	// Deleting comes first, because copying needs space.
	if err := s.replace(dead, nil); err != nil {
		return err
	}
	for _, g := range groups {
		if err := s.makeRoom(g.liveBytes); err != nil {
			return err
		}
		if err := s.copyForward(g.spans, live); err != nil {
			return err
		}
	}
	s.swept = mark
	return nil
}

// group is a run of neighbouring files that is to become one pack.
type group struct {
	spans     []span
	liveBytes int64
	rewrite   bool
}

// planSweep picks the files to delete and to repack. A file is repacked when less than half of
// it is live. A small one also joins its newer neighbour once that is half its size, so each
// byte is copied a logarithmic number of times and small files stay few.
func planSweep(spans []span, live *rangeSet, segmentBytes int64) (dead []span, groups []group) {
	movable := func(g group) bool { return g.rewrite || g.liveBytes < segmentBytes/4 }
	for _, sp := range spans {
		g := group{spans: []span{sp}, liveBytes: live.bytesWithin(sp.first, sp.last)}
		if g.liveBytes == 0 {
			dead = append(dead, sp)
			continue
		}
		g.rewrite = 2*g.liveBytes < sp.file.seal.indexAt-fileHeaderBytes
		for len(groups) > 0 {
			older := groups[len(groups)-1]
			if !movable(older) || !movable(g) || older.liveBytes+g.liveBytes > segmentBytes ||
				!older.rewrite && older.liveBytes > 2*g.liveBytes {
				break
			}
			groups = groups[:len(groups)-1]
			g = group{spans: append(older.spans, g.spans...), liveBytes: older.liveBytes + g.liveBytes, rewrite: true}
		}
		groups = append(groups, g)
	}
	return dead, slices.DeleteFunc(groups, func(g group) bool { return !g.rewrite })
}

func (s *Store) copyForward(spans []span, live *rangeSet) error {
	select {
	case <-s.closing:
		return ErrClosed
	default:
	}
	s.mu.Lock()
	release, current := s.pinLocked(), s.layout.lists(spans[0])
	s.mu.Unlock()
	defer release()
	if !current {
		return nil
	}
	reader := s.NewReader()
	defer reader.Release()
	ranges := live.seek(spans[0].first, 0)
	pack, err := s.writePack(&ranges, reader.bodies(ranges), spans[len(spans)-1].last, math.MaxInt64)
	if err != nil {
		return err
	}
	release()
	return s.replace(spans, []span{pack})
}

// lists reports whether a span is still there. Behind a sweep's back, only an install removes any.
func (l *layout) lists(sp span) bool {
	found, _ := l.find(sp.first)
	return found.file == sp.file
}

// replace swaps files for the packs, if any, that hold what was live in them.
func (s *Store) replace(old, packs []span) error {
	if len(old) == 0 {
		return nil
	}
	replaced, err := s.commitReplacement(old, packs)
	if err != nil {
		return err
	}
	if !replaced {
		for _, pack := range packs {
			s.discard(pack.file)
		}
	}
	return s.deleteDoomed()
}

func (s *Store) commitReplacement(old, packs []span) (bool, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if !s.layout.lists(old[0]) {
		return false, nil
	}
	next := s.layout.clone()
	at := len(next.spans) - len(next.spansFrom(old[0].first))
	next.spans = slices.DeleteFunc(next.spans, func(sp span) bool {
		if len(old) == 0 || old[0].file != sp.file {
			return false
		}
		old = old[1:]
		return true
	})
	next.spans = slices.Insert(next.spans, at, packs...)
	return true, s.commit(next)
}
