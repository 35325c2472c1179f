package store

import (
	"slices"
	"sort"

	"github.com/hashicorp/raft"
)

// layout says what the store holds and where. The manifest is its stored form.
type layout struct {
	first, last uint64 // of the log, which is empty when first is last+1
	terms       []termRun
	spans       []span // ascending and disjoint; only the last can be unsealed
	snapshot    snapshot

	activeSalt  uint64 // of the unsealed segment
	activeBytes int64  // its size when it was created, below which it has been truncated
}

// termRun gives the term of the entries from first up to the next run.
type termRun struct{ first, term uint64 }

// span assigns the entries from first to last to a segment or a pack.
type span struct {
	file        *file
	first, last uint64
	end         int64 // where the bytes of those entries end in the file
}

// snapshot describes the newest snapshot. All fields are zero if there is none.
type snapshot struct {
	file               *file
	version            raft.SnapshotVersion
	index, term        uint64
	configuration      raft.Configuration
	configurationIndex uint64
	liveBytes          int64
}

func (l *layout) clone() layout {
	next := *l
	next.terms, next.spans = slices.Clone(l.terms), slices.Clone(l.spans)
	return next
}

func (l *layout) isEmpty() bool { return len(l.spans) == 0 && l.snapshot.file == nil }

func (l *layout) inLog(index uint64) bool { return l.first <= index && index <= l.last }

// all returns the spans, and one without entries for the snapshot's file.
func (l *layout) all() []span {
	if l.snapshot.file == nil {
		return l.spans
	}
	return append(slices.Clip(l.spans), span{file: l.snapshot.file, first: 1})
}

// spansFrom returns the spans that hold index or later entries.
func (l *layout) spansFrom(index uint64) []span {
	return l.spans[sort.Search(len(l.spans), func(i int) bool { return l.spans[i].last >= index }):]
}

func (l *layout) find(index uint64) (span, bool) {
	if spans := l.spansFrom(index); len(spans) > 0 && spans[0].first <= index {
		return spans[0], true
	}
	return span{}, false
}

// runsThrough counts the term runs that start at or before index.
func (l *layout) runsThrough(index uint64) int {
	return sort.Search(len(l.terms), func(i int) bool { return l.terms[i].first > index })
}

// extend records the next entry of the log.
func (l *layout) extend(term uint64) {
	l.last++
	if len(l.terms) == 0 || l.terms[len(l.terms)-1].term != term {
		l.terms = append(l.terms, termRun{first: l.last, term: term})
	}
}

// restartAt empties the log, so that its next entry has the given index.
func (l *layout) restartAt(index uint64) { l.first, l.last, l.terms = index, index-1, nil }

// commit makes next the layout, on disk and then for readers. The caller holds writeMu.
func (s *Store) commit(next layout) error {
	if err := s.writeManifest(&next); err != nil {
		return err
	}
	s.publish(next, nil)
	return s.recount()
}

// publish shows a stored layout to readers. also, if given, runs in the same instant, and first.
func (s *Store) publish(next layout, also func()) {
	listed := make(map[*file]bool, len(next.spans)+1)
	for _, sp := range next.all() {
		listed[sp.file] = true
		if sp.file.born == 0 {
			sp.file.born = s.epoch + 1
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if also != nil {
		also()
	}
	s.epoch++
	for _, sp := range s.layout.all() {
		if !listed[sp.file] {
			s.retention.retire(sp, s.epoch, sp.last > s.layout.snapshot.index && sp.last >= sp.first)
		}
	}
	s.layout = next
	s.collect()
}

// recount works out the usage afresh. The caller holds writeMu.
func (s *Store) recount() (err error) {
	l := &s.layout
	usage := Usage{LiveBytes: l.snapshot.liveBytes}
	for _, sp := range l.all() {
		usage.DiskBytes += sp.diskBytes()
	}
	if l.snapshot.file != nil {
		usage.SnapshotBytes = l.snapshot.file.sealedBytes()
	}
	usage.LogBytes, err = s.bytesFrom(l.first)
	if err != nil {
		return err
	}
	usage.BytesSinceSnapshot, err = s.bytesFrom(max(l.first, l.snapshot.index+1))
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.usage = usage
	s.mu.Unlock()
	return nil
}

func (sp span) diskBytes() int64 {
	if sp.file.sealed() {
		return sp.file.sealedBytes()
	}
	return sp.end
}

// bytesFrom measures the log from index to its end. The caller holds writeMu.
func (s *Store) bytesFrom(index uint64) (int64, error) {
	var total int64
	for _, sp := range s.layout.spansFrom(index) {
		start, err := s.entryStart(sp, index)
		if err != nil {
			return 0, err
		}
		total += sp.end - start
	}
	return total, nil
}

// entryStart returns where the entries from index on begin in a segment.
func (s *Store) entryStart(sp span, index uint64) (int64, error) {
	if index <= sp.first {
		return fileHeaderBytes, nil
	}
	c, err := s.load(sp.file)
	if err != nil {
		return 0, err
	}
	return int64(c.entries[index-sp.first].at), nil
}
