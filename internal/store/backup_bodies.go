package store

import (
	"fmt"
	"io"
	"math"
)

// StreamBodies reads single extents from a snapshot stream that VerifySnapshot has passed.
type StreamBodies struct {
	file  io.ReaderAt
	live  *rangeSet
	start int64 // of the bodies in the file
}

// OpenStreamBodies holds only the list of extents in memory.
func OpenStreamBodies(file io.ReaderAt) (*StreamBodies, error) {
	d, err := newStreamDecoder(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, d.section(d.stateBytes)); err != nil {
		return nil, err
	}
	live, err := d.liveSet()
	if err != nil {
		return nil, err
	}
	return &StreamBodies{file: file, live: live, start: d.offset}, nil
}

// Read returns the bytes of an extent, in memory of their own.
func (b *StreamBodies) Read(e Extent) ([]byte, error) {
	c := b.live.seek(e.Index, e.Offset)
	position := c.bytesBefore + int64(e.Offset) - int64(c.current.Offset)
	for next := uint64(e.Offset); next < e.end(); c.advance() {
		if !c.valid() || c.current.Index != e.Index || uint64(c.current.Offset) > next {
			return nil, fmt.Errorf("%w: it lacks a message of entry %d", ErrBadStream, e.Index)
		}
		next = c.current.end()
	}
	data := make([]byte, e.Length)
	for rest := data; len(rest) > 0; {
		size := min(int64(len(rest)), frameBytes-position%frameBytes)
		if _, err := b.file.ReadAt(rest[:size], b.start+position+frameSumBytes*(position/frameBytes)); err != nil {
			return nil, err
		}
		rest, position = rest[size:], position+size
	}
	return data, nil
}
