package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
)

// maxVerifiedAtOpenBytes bounds how much of the log after the snapshot Open verifies. Raft reads
// those entries as it starts, and panics on a bad one.
const maxVerifiedAtOpenBytes = 256 << 20

// Open opens the store in dir, creating it if need be, and cuts a torn tail. If it finds damage
// it returns ErrDamaged and changes nothing. The caller must keep other processes out of dir.
func Open(dir string, o Options) (*Store, error) {
	onFailure := o.OnFailure
	o.OnFailure = nil // until Open has returned, its error says it all
	s := newStore(dir, o)
	if err := s.options.FS.MakeDir(dir); err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	sizes, err := s.inspect()
	if err == nil {
		err = s.verifyStart()
	}
	if err == nil {
		err = s.repair(sizes)
	}
	if err != nil {
		s.closeSegments()
		s.open.close()
		return nil, err
	}
	s.options.OnFailure = onFailure
	if !o.manualCompaction {
		s.compactor.Go(s.compactWhenWoken)
	}
	return s, nil
}

// HasData tells whether dir holds any log or snapshot file. It changes nothing, unlike Open.
func HasData(disk FS, dir string) (bool, error) {
	sizes, err := disk.Sizes(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("list the store: %w", err)
	}
	return hasDataFile(sizes), nil
}

func hasDataFile(sizes map[string]int64) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(sizes)), dataFileName.MatchString)
}

// Check verifies every checksum of a store that is not open, and changes nothing.
func Check(dir string) error { return check(dir, nil) }

func check(dir string, disk FS) error {
	s := newStore(dir, Options{FS: disk})
	defer s.open.close()
	sizes, err := s.inspect()
	if err != nil {
		return err
	}
	if _, ok := sizes[manifestName]; !ok {
		return fmt.Errorf("%s holds no store", dir)
	}
	var damage []error
	for _, sp := range s.layout.all() {
		damage = append(damage, s.verify(sp.file))
	}
	return errors.Join(damage...)
}

// inspect loads the layout and the active segment without writing. It returns the files' sizes.
func (s *Store) inspect() (map[string]int64, error) {
	sizes, err := s.options.FS.Sizes(s.dir)
	if err != nil {
		return nil, fmt.Errorf("list the store: %w", err)
	}
	size, ok := sizes[manifestName]
	if !ok {
		if hasDataFile(sizes) {
			return nil, s.damaged(manifestName, "the file is missing")
		}
		s.layout.restartAt(1)
		return sizes, nil
	}
	if err := s.readManifest(size); err != nil {
		return nil, err
	}
	for _, sp := range s.layout.all() {
		f, want := sp.file, s.layout.activeBytes
		if f.sealed() {
			want = f.sealedBytes()
		}
		switch size, ok := sizes[f.name]; {
		case !ok:
			return nil, s.damaged(f.name, "the file is missing")
		case size < want:
			return nil, s.damaged(f.name, "the file has %d of its %d bytes", size, want)
		case !f.sealed():
			if err := s.scanActive(); err != nil {
				return nil, err
			}
		}
	}
	return sizes, nil
}

// scanActive finds the whole batches of the last segment, and tells a torn tail from damage.
func (s *Store) scanActive() error {
	l := &s.layout
	sp := &l.spans[len(l.spans)-1]
	w := &segmentWriter{file: sp.file, salt: l.activeSalt}
	p, err := s.readWhole(sp.file.name, l.activeBytes)
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(p, sp.file.header()) {
		return s.damaged(sp.file.name, "the header is wrong")
	}
	w.sums.add(p[:fileHeaderBytes])
	provenTo := w.sums.size
	for w.scanBatch(p) && w.isMarker(p, w.sums.size) {
		provenTo = w.sums.size
		w.sums.add(p[w.sums.size:][:markerBytes])
	}
	end := w.sums.size
	w.unproven = bytes.Clone(p[provenTo:end])
	if w.markerFollows(p, end) || sp.first+uint64(len(w.entries)) <= sp.last {
		return s.damaged(sp.file.name, "synced entries after byte %d fail their checksum", end)
	}
	for _, position := range w.entries[sp.last+1-sp.first:] {
		log, _, _ := parseEntryHeader(p[position.at:])
		l.extend(log.Term)
	}
	sp.last, sp.end = l.last, end
	// Further on, a reused file has the bytes of its earlier life.
	next := p[end:min(end+batchHeaderBytes, int64(len(p)))]
	if slices.ContainsFunc(next, func(b byte) bool { return b != 0 }) {
		s.options.Logger.Info("dropping an unfinished write", "file", s.path(sp.file.name), "offset", end)
	}
	s.active = w
	return nil
}

// scanBatch accepts the next batch of the segment p, if it is whole.
func (w *segmentWriter) scanBatch(p []byte) bool {
	start := w.sums.size
	if start+batchHeaderBytes > int64(len(p)) {
		return false
	}
	at := start + batchHeaderBytes
	end := at + int64(le.Uint32(p[start:]))
	if end == at || end+batchTrailerBytes > int64(len(p)) {
		return false
	}
	sums := w.sums
	if sums.add(p[start:end]); sums.digest(w.salt, start) != le.Uint64(p[end:]) {
		return false
	}
	sums.add(p[end : end+batchTrailerBytes])
	w.sums = sums
	for at+entryHeaderBytes <= end {
		_, dataBytes, extensionBytes := parseEntryHeader(p[at:])
		w.entries = append(w.entries, entryPosition{at: uint32(at), dataBytes: uint32(dataBytes)})
		at += entryHeaderBytes + dataBytes + extensionBytes
	}
	return true
}

func (w *segmentWriter) isMarker(p []byte, at int64) bool {
	return bytes.HasPrefix(p[at:], appendMarker(nil, w.salt, at))
}

func (w *segmentWriter) markerFollows(p []byte, at int64) bool {
	salt := le.AppendUint64(nil, w.salt)
	for ; ; at++ {
		skip := bytes.Index(p[at:], salt)
		if skip < 0 {
			return false
		}
		at += int64(skip)
		if w.isMarker(p, at) {
			return true
		}
	}
}

// rewriteUnproven makes the next sync cover what follows the last proven one. After a sync has
// failed, Linux may keep such bytes readable in its cache, and yet never write them.
func (w *segmentWriter) rewriteUnproven() error {
	tail := w.unproven
	w.unproven = nil
	return w.handle.WriteAt([][]byte{tail}, w.sums.size-int64(len(tail)))
}

// verifyStart verifies what a starting node reads first: the snapshot and the entries after it.
func (s *Store) verifyStart() error {
	l := &s.layout
	if l.snapshot.file != nil {
		if err := s.verify(l.snapshot.file); err != nil {
			return err
		}
	}
	budget := int64(maxVerifiedAtOpenBytes)
	for _, sp := range slices.Backward(l.spansFrom(max(l.first, min(l.last, l.snapshot.index+1)))) {
		budget -= sp.end
		if budget < 0 {
			break
		}
		if err := s.verify(sp.file); err != nil {
			return err
		}
	}
	// Counting the log's bytes loads indexes, whose damage must show before anything is written.
	for _, index := range []uint64{l.first, l.snapshot.index + 1} {
		if sp, ok := l.find(index); ok && sp.file.sealed() {
			if _, err := s.load(sp.file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) verify(f *file) error {
	if !f.sealed() {
		return nil // scanActive has read it
	}
	_, err := io.Copy(io.Discard, s.fileSection(f, 0, f.seal.sumsAt))
	return err
}

// repair clears up after a crash: it removes files that never counted and seals the last segment.
func (s *Store) repair(sizes map[string]int64) error {
	disk := s.options.FS
	// A killed process may have left its last manifest visible but not durable.
	if err := s.write(manifestName, func() error { return disk.SyncDir(s.dir) }); err != nil {
		return err
	}
	_, hasManifest := sizes[manifestName]
	for _, sp := range s.layout.all() {
		delete(sizes, sp.file.name)
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if name == manifestTempName || dataFileName.MatchString(name) {
			if err := s.remove(name); err != nil {
				return err
			}
		}
	}
	s.trimTo = s.layout.snapshot.index
	next := s.layout.clone()
	w := s.active
	if w == nil && hasManifest {
		s.publish(next, nil)
		return s.recount()
	}
	if w != nil && len(w.entries) == 0 {
		next.spans, s.active = next.spans[:len(next.spans)-1], nil
	} else if w != nil {
		var err error
		w.handle, err = disk.Open(s.path(w.file.name), true)
		if err != nil {
			return err
		}
		w.publish()
		if err := s.write(w.file.name, w.rewriteUnproven); err != nil {
			return err
		}
		if err := s.sealActive(); err != nil {
			return err
		}
	}
	if err := s.commit(next); err != nil {
		return err
	}
	return s.deleteDoomed()
}
