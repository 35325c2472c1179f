package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	readAheadBytes = 256 << 10
	// A read that starts within this distance of the last one counts as part of a scan.
	scanGapBytes    = 32 << 10
	readBufferBytes = readAheadBytes + 2*blockBytes
)

var readBuffers = sync.Pool{New: func() any { return new([readBufferBytes]byte) }}

// location says that the bytes of an extent lie together in a file.
type location struct {
	extent Extent
	file   *file
	at     int64
}

func (l location) bounds(e Extent) (from, to int64) {
	from = l.at + int64(e.Offset-l.extent.Offset)
	return from, from + int64(e.Length)
}

// locate finds the entry or the packed range that contains e.
func (s *Store) locate(e Extent) (location, *contents, error) {
	var room [2]span
	candidates := room[:0]
	s.mu.RLock()
	if sp, ok := s.layout.find(e.Index); ok {
		candidates = append(candidates, sp)
	}
	for _, f := range slices.Backward(s.retention.retired) {
		if f.first <= e.Index && e.Index <= f.last {
			candidates = append(candidates, f.span)
		}
	}
	s.mu.RUnlock()

	for _, sp := range candidates {
		c, err := s.load(sp.file)
		if err != nil {
			return location{}, nil, err
		}
		if sp.file.kind == packFile {
			if r := c.ranges.seek(e.Index, e.Offset); r.current.contains(e) {
				return location{extent: r.current, file: sp.file, at: fileHeaderBytes + r.bytesBefore}, c, nil
			}
			continue
		}
		position := c.entries[e.Index-sp.first]
		if e.end() > uint64(position.dataBytes) {
			return location{}, nil, outsideEntry(e, int(position.dataBytes))
		}
		return location{extent: Extent{Index: e.Index, Length: position.dataBytes}, file: sp.file, at: position.dataAt()}, c, nil
	}
	return location{}, nil, ErrReclaimed
}

func outsideEntry(e Extent, dataBytes int) error {
	return fmt.Errorf("bytes %d to %d lie outside entry %d, which has %d", e.Offset, e.end(), e.Index, dataBytes)
}

// readCached returns an extent that needs no disk.
func (s *Store) readCached(e Extent) ([]byte, bool) {
	if log := s.cache.get(e.Index); log != nil && e.end() <= uint64(len(log.Data)) {
		return log.Data[e.Offset:e.end():e.end()], true
	}
	return nil, e.Length == 0
}

// Read returns an extent's bytes, or ErrReclaimed. They stay valid, and must not be changed.
func (s *Store) Read(e Extent) ([]byte, error) {
	if p, ok := s.readCached(e); ok {
		return p, nil
	}
	r := Reader{store: s}
	defer r.Release()
	p, err := r.readCold(e)
	if e.Length > readAheadBytes {
		return p, err // it was read into a buffer of its own
	}
	return bytes.Clone(p), err
}

// Reader reads extents for one goroutine, and reads ahead when they follow each other on disk.
type Reader struct {
	store    *Store
	last     location
	rewrites uint64 // the store's count when last was found
	blocks   verifiedBlocks
	buffer   *[readBufferBytes]byte
}

// NewReader returns a Reader, which holds no buffer until it has to read the disk.
func (s *Store) NewReader() *Reader { return &Reader{store: s} }

// Read is like Store.Read, but the bytes are valid only until the next Read or Release.
func (r *Reader) Read(e Extent) ([]byte, error) {
	if p, ok := r.store.readCached(e); ok {
		return p, nil
	}
	if r.last.extent.contains(e) && r.rewrites == r.store.rewrites.Load() {
		from, to := r.last.bounds(e)
		if p, ok := r.blocks.slice(r.last.file, from, to); ok {
			return p, nil
		}
	}
	return r.readCold(e)
}

// Release gives up the Reader's buffer. The Reader can still be used.
func (r *Reader) Release() {
	if r.buffer != nil {
		readBuffers.Put(r.buffer)
	}
	*r = Reader{store: r.store}
}

func (r *Reader) readCold(e Extent) ([]byte, error) {
	for {
		if p, err := r.tryRead(e); !errors.Is(err, errMoved) {
			return p, err
		}
	}
}

func (r *Reader) tryRead(e Extent) ([]byte, error) {
	r.rewrites = r.store.rewrites.Load()
	found, c, err := r.store.locate(e)
	r.last = found
	if err != nil {
		return nil, err
	}
	from, to := found.bounds(e)
	w := &r.blocks
	if p, ok := w.slice(found.file, from, to); ok {
		return p, nil
	}
	ahead := to
	if w.file == found.file && w.start <= from && from <= w.end()+scanGapBytes {
		ahead = max(to, min(from+readAheadBytes, c.sums.size))
	}
	if e.Length <= readAheadBytes {
		if r.buffer == nil {
			r.buffer, _ = readBuffers.Get().(*[readBufferBytes]byte)
		}
		w.bytes = r.buffer[:0]
	}
	p, err := r.store.readBlocks(found.file, c, from, ahead, w)
	if err != nil {
		return nil, err
	}
	return p[:e.Length:e.Length], nil
}

// bodies reads the bytes of the ranges from the cursor on, one after another.
func (r *Reader) bodies(ranges rangeCursor) io.Reader {
	var rest Extent
	return &chunkReader{next: func() ([]byte, error) {
		if rest.Length == 0 {
			if !ranges.valid() {
				return nil, io.EOF
			}
			rest = ranges.current
			ranges.advance()
		}
		e := rest
		e.Length = min(e.Length, readAheadBytes)
		rest.Offset, rest.Length = rest.Offset+e.Length, rest.Length-e.Length
		p, err := r.Read(e)
		if err != nil {
			return nil, fmt.Errorf("read live bytes %d to %d of entry %d: %w", e.Offset, e.end(), e.Index, err)
		}
		return p, nil
	}}
}
