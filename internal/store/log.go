package store

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/hashicorp/raft"
)

var (
	_ raft.LogStore          = (*Store)(nil)
	_ raft.MonotonicLogStore = (*Store)(nil)
)

// IsMonotonic tells raft that the log has no gaps.
func (s *Store) IsMonotonic() bool { return true }

// FirstIndex returns the index of the log's first entry, or 0 if it is empty.
func (s *Store) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

// LastIndex returns the index of the log's last entry, or 0 if it is empty.
func (s *Store) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

func (s *Store) bounds() (first, last uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.layout.first > s.layout.last {
		return 0, 0
	}
	return s.layout.first, s.layout.last
}

// Term returns the term of an entry that is in the log or ends the newest snapshot.
func (s *Store) Term(index uint64) (uint64, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	l := &s.layout
	if l.inLog(index) {
		return l.terms[l.runsThrough(index)-1].term, true
	}
	if l.snapshot.file != nil && index == l.snapshot.index {
		return l.snapshot.term, true
	}
	return 0, false
}

// GetLog reads an entry. Its Data and Extensions are shared and must not be changed.
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	for {
		s.mu.RLock()
		if !s.layout.inLog(index) {
			err := s.placeholder(index, log)
			s.mu.RUnlock()
			return err
		}
		if cached := s.cache.get(index); cached != nil {
			s.mu.RUnlock()
			*log = *cached
			return nil
		}
		sp, _ := s.layout.find(index)
		s.mu.RUnlock()
		if err := s.readEntry(sp, index, log); !errors.Is(err, errMoved) {
			return err
		}
	}
}

// placeholderType is no type of raft's, so that a placeholder could never be applied unnoticed.
const placeholderType raft.LogType = 0xff

// placeholder stands in for entries that an install discarded. Raft still believes in those that
// lay past the snapshot, and refuses every append while it cannot compare their terms. So the
// snapshot's own index answers with its term, and later ones with a term that conflicts with
// any leader's. The caller holds mu.
func (s *Store) placeholder(index uint64, log *raft.Log) error {
	snap := &s.layout.snapshot
	if s.discarded <= snap.index || index < snap.index || index > s.discarded {
		return raft.ErrLogNotFound // raft compares with ==
	}
	*log = raft.Log{Index: index, Type: placeholderType}
	if index == snap.index {
		log.Term = snap.term
	}
	return nil
}

func (s *Store) readEntry(sp span, index uint64, log *raft.Log) error {
	c, err := s.load(sp.file)
	if err != nil {
		return err
	}
	position := c.entries[index-sp.first]
	dataEnd := position.dataAt() + int64(position.dataBytes)
	p, err := s.readBlocks(sp.file, c, int64(position.at), dataEnd, new(verifiedBlocks))
	if err != nil {
		return err
	}
	entry, dataBytes, extensionBytes := parseEntryHeader(p)
	entry.Index = index
	if dataBytes > 0 {
		entry.Data = p[entryHeaderBytes:]
	}
	if extensionBytes > 0 {
		entry.Extensions, err = s.readBlocks(sp.file, c, dataEnd, dataEnd+extensionBytes, new(verifiedBlocks))
		if err != nil {
			return err
		}
	}
	*log = entry
	return nil
}

// DeleteRange removes a prefix that the newest snapshot covers, as far as the hold allows, or
// a suffix after that snapshot. An install needs neither: it empties the log itself.
func (s *Store) DeleteRange(from, to uint64) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.writable(); err != nil {
		return err
	}
	l := &s.layout
	switch {
	case from <= l.first && to <= l.snapshot.index:
		s.trimTo = max(s.trimTo, to)
		defer s.wakeCompactor()
		return s.trimPrefix()
	case l.first > l.last || from > l.last:
		return nil
	case to >= l.last && max(from, l.first) > l.snapshot.index:
		return s.cutSuffix(max(from, l.first))
	default:
		return fmt.Errorf("cannot delete entries %d to %d of the log %d to %d, whose snapshot ends at %d",
			from, to, l.first, l.last, l.snapshot.index)
	}
}

// HoldLog makes prefix deletions keep the entries from fromIndex on. Zero lifts the hold.
func (s *Store) HoldLog(fromIndex uint64) { s.hold.Store(fromIndex) }

// trimPrefix need not be durable: the entries come back after a crash only if their files do.
func (s *Store) trimPrefix() error {
	first := s.trimTo + 1
	if hold := s.hold.Load(); hold != 0 {
		first = min(first, hold)
	}
	l := &s.layout
	if first <= l.first {
		return nil
	}
	s.mu.Lock()
	l.first = first
	l.terms = l.terms[max(l.runsThrough(first)-1, 0):]
	s.mu.Unlock()
	return s.recount()
}

// cutSuffix leaves the cut entries in their segment, sealed, and disowns them in the manifest.
func (s *Store) cutSuffix(from uint64) error {
	if err := s.sealActive(); err != nil {
		return err
	}
	next := s.layout.clone()
	next.last = from - 1
	next.terms = next.terms[:next.runsThrough(next.last)]
	kept := len(next.spans) - len(next.spansFrom(from))
	if sp := &next.spans[kept]; sp.first < from {
		end, err := s.entryStart(*sp, from)
		if err != nil {
			return s.fail(err)
		}
		sp.last, sp.end = next.last, end
		kept++
	}
	next.spans = next.spans[:kept]
	if err := s.writeManifest(&next); err != nil {
		return err
	}
	s.publish(next, func() {
		// Not even a pin keeps cut entries readable.
		for i := kept; i < len(s.layout.spans); i++ {
			s.layout.spans[i].last = 0
		}
		s.cache.dropFrom(from)
		s.rewrites.Add(1)
	})
	return s.recount()
}

// IndexWithin returns the lowest index from which the log takes at most that many bytes. If even
// the last entry takes more, that is the index after it.
func (s *Store) IndexWithin(bytes int64) uint64 {
	s.mu.RLock()
	first, next := s.layout.first, s.layout.last+1
	spans := slices.Clone(s.layout.spansFrom(first))
	s.mu.RUnlock()
	for _, sp := range slices.Backward(spans) {
		if size := sp.end - fileHeaderBytes; size <= bytes {
			bytes, next = bytes-size, sp.first
			continue
		}
		// An unreadable segment has either just left the log or stopped the store.
		if c, err := s.load(sp.file); err == nil {
			fits := func(i int) bool { return sp.end-int64(c.entries[i].at) <= bytes }
			next = sp.first + uint64(sort.Search(int(sp.last+1-sp.first), fits))
		}
		break
	}
	return max(first, next)
}
