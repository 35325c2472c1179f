package store

import (
	"encoding/binary"
	"errors"
	"math"
	"sort"
)

const (
	rangesPerMark = 32
	markBytes     = 32
)

// rangeSet is an ascending list of extents that do not overlap, at about five bytes each.
type rangeSet struct {
	encoded []byte
	marks   []rangeMark
	count   int
	bytes   int64 // the sum of the lengths
	last    Extent
}

// rangeMark is a place from which decoding can start.
type rangeMark struct {
	previous    Extent
	at          int
	bytesBefore int64
}

func (r *rangeSet) memoryBytes() int { return len(r.encoded) + markBytes*len(r.marks) }

// add appends an extent that lies after all the others.
func (r *rangeSet) add(e Extent) {
	offset := uint64(e.Offset)
	if e.Index == r.last.Index {
		offset -= r.last.end()
	}
	at := len(r.encoded)
	r.encoded = binary.AppendUvarint(r.encoded, e.Index-r.last.Index)
	r.encoded = binary.AppendUvarint(r.encoded, offset)
	r.encoded = binary.AppendUvarint(r.encoded, uint64(e.Length))
	r.note(e, at)
}

func (r *rangeSet) note(e Extent, at int) {
	if r.count%rangesPerMark == 0 {
		r.marks = append(r.marks, rangeMark{previous: r.last, at: at, bytesBefore: r.bytes})
	}
	r.count++
	r.bytes += int64(e.Length)
	r.last = e
}

// decodeRange returns the extent after previous and its encoded size, which is 0 if it is malformed.
func decodeRange(p []byte, previous Extent) (Extent, int) {
	var fields [3]uint64
	size := 0
	for i := range fields {
		value, n := binary.Uvarint(p[size:])
		if n <= 0 {
			return Extent{}, 0
		}
		fields[i] = value
		size += n
	}
	index, offset, length := previous.Index+fields[0], fields[1], fields[2]
	if index == previous.Index {
		offset += previous.end()
	}
	if index < previous.Index || length == 0 || max(fields[1], length, offset+length) > math.MaxUint32 {
		return Extent{}, 0
	}
	return Extent{Index: index, Offset: uint32(offset), Length: uint32(length)}, size
}

func parseRangeSet(encoded []byte) (*rangeSet, error) {
	r := &rangeSet{encoded: encoded}
	for at := 0; at < len(encoded); {
		e, n := decodeRange(encoded[at:], r.last)
		if n == 0 {
			return nil, errors.New("the list of ranges is malformed")
		}
		r.note(e, at)
		at += n
	}
	return r, nil
}

// rangeCursor walks a rangeSet.
type rangeCursor struct {
	current     Extent
	bytesBefore int64 // the lengths of all earlier ranges
	rest        []byte
}

func (c *rangeCursor) valid() bool { return c.current.Length > 0 }

func (c *rangeCursor) advance() {
	c.bytesBefore += int64(c.current.Length)
	var n int
	c.current, n = decodeRange(c.rest, c.current)
	c.rest = c.rest[n:]
}

// seek finds the first range that holds or follows the given byte.
func (r *rangeSet) seek(index uint64, offset uint32) rangeCursor {
	if r.count == 0 {
		return rangeCursor{}
	}
	passed := func(e Extent) bool { return e.Index < index || e.Index == index && e.end() <= uint64(offset) }
	mark := r.marks[sort.Search(len(r.marks), func(i int) bool { return !passed(r.marks[i].previous) })-1]
	c := rangeCursor{
		current:     mark.previous,
		bytesBefore: mark.bytesBefore - int64(mark.previous.Length),
		rest:        r.encoded[mark.at:],
	}
	for c.advance(); c.valid() && passed(c.current); {
		c.advance()
	}
	return c
}

// bytesWithin adds up the ranges of the entries from first to last.
func (r *rangeSet) bytesWithin(first, last uint64) int64 {
	return r.seek(last+1, 0).bytesBefore - r.seek(first, 0).bytesBefore
}
