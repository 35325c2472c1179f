package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"sync"
	"sync/atomic"
)

const (
	formatVersion   = 1
	fileMagic       = "WRNF"
	fileHeaderBytes = 16
)

type fileKind uint8

const (
	segmentFile  fileKind = iota + 1 // log entries
	packFile                         // live bytes that were copied forward or imported
	snapshotFile                     // the machine's state and its live set
)

var (
	fileExtensions = map[fileKind]string{segmentFile: "seg", packFile: "pack", snapshotFile: "snap"}
	dataFileName   = regexp.MustCompile(`^[0-9a-f]{16}\.(seg|pack|snap)$`)

	// errMoved tells a reader to look again: the file was closed or deleted under it.
	errMoved = errors.New("the file was closed")
)

// file is a data file: a header, a body, an index of the body, and the checksums of all three.
type file struct {
	id   uint64
	kind fileKind
	name string
	born uint64 // the first epoch whose layout lists it; zero before that
	seal seal   // zero while the file is being written

	contents atomic.Pointer[contents] // nil while the file is not open
	lastUsed atomic.Uint64
	loading  sync.Mutex
	deleted  atomic.Bool // set under loading
}

// seal is what the manifest must know to open a finished file.
type seal struct {
	indexAt, sumsAt int64
	sumsChecksum    uint32
}

// contents is an immutable view of an open file.
type contents struct {
	handle  File
	sums    blockSums
	entries []entryPosition // of a segment
	ranges  *rangeSet       // of a pack
}

func newFile(id uint64, kind fileKind) *file {
	return &file{id: id, kind: kind, name: fmt.Sprintf("%016x.%s", id, fileExtensions[kind])}
}

func (f *file) header() []byte {
	header := le.AppendUint16([]byte(fileMagic), formatVersion)
	return le.AppendUint64(le.AppendUint16(header, uint16(f.kind)), f.id)
}

func (f *file) sealed() bool { return f.seal.sumsAt != 0 }

func (f *file) sealedBytes() int64 { return f.seal.sumsAt + sumTableBytes(f.seal.sumsAt) }

// finish writes the index and the checksums after the body, and syncs the file.
func (f *file) finish(handle File, sums blockSums, index []byte) error {
	indexAt := sums.size
	sums.add(index)
	table := sums.table()
	if err := handle.WriteAt([][]byte{index, table}, indexAt); err != nil {
		return err
	}
	if err := handle.Sync(); err != nil {
		return err
	}
	f.seal = seal{indexAt: indexAt, sumsAt: sums.size, sumsChecksum: checksum(table)}
	return nil
}

func (f *file) unload() {
	if c := f.contents.Swap(nil); c != nil {
		_ = c.handle.Close() // whatever matters was synced
	}
}

func (c *contents) memoryBytes() int {
	n := 4*len(c.sums.full) + entryPositionBytes*len(c.entries)
	if c.ranges != nil {
		n += c.ranges.memoryBytes()
	}
	return n
}

// load returns the file's contents, opening it and reading its index if need be.
func (s *Store) load(f *file) (*contents, error) {
	if now := s.open.clock.Load(); f.lastUsed.Load() != now {
		f.lastUsed.Store(now)
	}
	if c := f.contents.Load(); c != nil {
		return c, nil
	}
	f.loading.Lock()
	defer f.loading.Unlock()
	if c := f.contents.Load(); c != nil {
		return c, nil
	}
	if s.open.closed.Load() {
		return nil, ErrClosed
	}
	if f.deleted.Load() {
		return nil, errMoved
	}
	handle, err := s.options.FS.Open(s.path(f.name), false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.fail(s.damaged(f.name, "the file is missing"))
	}
	if err != nil {
		return nil, err
	}
	c := &contents{handle: handle}
	if err := s.readFooter(f, c); err != nil {
		_ = handle.Close()
		return nil, err
	}
	f.contents.Store(c)
	s.open.add(f, c.memoryBytes())
	return c, nil
}

func (s *Store) readFooter(f *file, c *contents) error {
	table := make([]byte, sumTableBytes(f.seal.sumsAt))
	if err := s.readUnchecked(f, c.handle, table, f.seal.sumsAt); err != nil {
		return err
	}
	if checksum(table) != f.seal.sumsChecksum {
		return s.fail(s.damaged(f.name, "the table of checksums fails its own"))
	}
	c.sums = parseSumTable(table, f.seal.sumsAt)
	if f.kind == snapshotFile {
		return nil // its index, the live set, can be large and is seldom needed
	}
	index, err := s.readBlocks(f, c, f.seal.indexAt, f.seal.sumsAt, new(verifiedBlocks))
	if err != nil {
		return err
	}
	if f.kind == segmentFile {
		c.entries = parseEntryPositions(index)
		return nil
	}
	c.ranges, err = parseRangeSet(index)
	if err != nil {
		return s.fail(s.damaged(f.name, "%v", err))
	}
	return nil
}

func (s *Store) readUnchecked(f *file, handle File, p []byte, offset int64) error {
	n, err := handle.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, fs.ErrClosed) || f.deleted.Load():
		return errMoved
	case errors.Is(err, io.EOF):
		return s.fail(s.damaged(f.name, "the file ends before byte %d", offset+int64(len(p))))
	default:
		return s.fail(fmt.Errorf("read %s: %w", s.path(f.name), err))
	}
}

// verifiedBlocks are adjacent blocks of one file that have passed their checksums.
type verifiedBlocks struct {
	file  *file
	start int64
	bytes []byte
}

func (w *verifiedBlocks) end() int64 { return w.start + int64(len(w.bytes)) }

func (w *verifiedBlocks) slice(f *file, from, to int64) ([]byte, bool) {
	if w.file != f || from < w.start || to > w.end() {
		return nil, false
	}
	return w.bytes[from-w.start : to-w.start : to-w.start], true
}

// readBlocks fills w with the blocks around a range, and returns that range of it.
func (s *Store) readBlocks(f *file, c *contents, from, to int64, w *verifiedBlocks) ([]byte, error) {
	start := from / blockBytes * blockBytes
	size := int(min((to+blockBytes-1)/blockBytes*blockBytes, c.sums.size) - start)
	if cap(w.bytes) < size {
		w.bytes = make([]byte, size)
	}
	w.file, w.start, w.bytes = nil, start, w.bytes[:size]
	if err := s.readUnchecked(f, c.handle, w.bytes, start); err != nil {
		return nil, err
	}
	if at, bad := c.sums.mismatch(w.bytes, start); bad {
		if f.deleted.Load() {
			return nil, errMoved // the read was so slow that the file has been reused
		}
		return nil, s.fail(s.damaged(f.name, "the block at byte %d fails its checksum", at))
	}
	w.file = f
	p, _ := w.slice(f, from, to)
	return p, nil
}

// readKept is readBlocks for a file that the caller keeps from being deleted.
func (s *Store) readKept(f *file, from, to int64, w *verifiedBlocks) ([]byte, error) {
	for {
		c, err := s.load(f)
		if err != nil {
			return nil, err
		}
		if p, err := s.readBlocks(f, c, from, to, w); !errors.Is(err, errMoved) {
			return p, err
		}
	}
}

// fileSection reads a range of a pinned file from start to end.
func (s *Store) fileSection(f *file, from, to int64) io.Reader {
	var w verifiedBlocks
	return &chunkReader{next: func() ([]byte, error) {
		if from == to {
			return nil, io.EOF
		}
		start := from
		from = min(to, (from/readAheadBytes+1)*readAheadBytes)
		return s.readKept(f, start, from, &w)
	}}
}

// chunkReader makes an io.Reader of a source of chunks. The first error is final.
type chunkReader struct {
	next func() ([]byte, error)
	rest []byte
	err  error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		r.rest, r.err = r.next()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
