package queue

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

const (
	// fullPageBytes closes a page that has not reached its count of records.
	fullPageBytes = 32 << 10

	// MaxStoredPageBytes keeps a page that ends in a huge overlay out of the log.
	MaxStoredPageBytes = 256 << 10
)

// Reader gives the bytes of a page that is stored in the log.
type Reader interface {
	Read(extent command.Extent) ([]byte, error)
}

// Record is a message in a stream. Its Number is its offset plus one.
type Record struct {
	Item
	At, Wall command.Millis
	Filter   uint64 // stands for its filter value; 0 for none
}

// Stream is an append-only sequence of records, in pages. A full page is
// written to the log, and the stream then holds only its place there.
type Stream struct {
	state  streamState
	pages  []page // the last is open, and may be empty
	oldest Cursor
}

type streamState struct {
	First, Next uint64 // offsets
	Bytes       int64
	OldestAt    command.Millis
	Settled     int    // leading pages that are stored, or never will be
	Last        Record // of the open page

	// Only so many of the latest records have had their envelopes counted. To
	// count those from before machine version 2 would be to read every page.
	Counted       int   `cbor:",omitzero" since:"2"`
	EnvelopeBytes int64 `cbor:",omitzero" since:"2"`
}

type page struct {
	First            uint64
	LastAt, LastWall command.Millis // the predecessor's, while it is empty
	Data             []byte         `cbor:",omitempty"` // only appended to; nil once it is stored
	Stored           command.Extent `cbor:",omitzero"`
	Spans            []byte         `cbor:",omitempty" since:"2"` // of a stored one
}

// Cursor makes reading a stream in order cheap. It is a cache, and no part of the state.
type Cursor struct {
	record   Record
	page     uint64 // the first offset in data
	data     []byte
	position int
}

// First is the offset of the oldest record, or Next if there is none.
func (s *Stream) First() uint64 { return s.state.First }

// Next is the offset that the next record will get.
func (s *Stream) Next() uint64 { return s.state.Next }

// Len is the number of records.
func (s *Stream) Len() int { return int(s.state.Next - s.state.First) }

// Bytes is the size of their bodies.
func (s *Stream) Bytes() int64 { return s.state.Bytes }

// EnvelopeBytes is the size of the rest of those that have been counted.
func (s *Stream) EnvelopeBytes() int64 { return s.state.EnvelopeBytes }

// CountEnvelope follows the Append of a message, as it must for each later one.
func (s *Stream) CountEnvelope(m *command.Message) {
	s.state.Counted++
	s.state.EnvelopeBytes += EnvelopeBytes(m)
}

// OldestAt is when the oldest record came, in a stream that has one.
func (s *Stream) OldestAt() command.Millis { return s.state.OldestAt }

// Append gives a record the next offset, and tells whether it filled a page.
func (s *Stream) Append(r Record, pageRecords uint64) (filled bool) {
	if len(s.pages) == 0 {
		s.pages = []page{{}}
	}
	if s.Len() == 0 {
		s.state.OldestAt = r.At
	}
	s.state.Next++
	s.state.Bytes += int64(r.Message.BodyBytes)
	open, last := &s.pages[len(s.pages)-1], &s.state.Last
	r.Number, r.Wall = s.state.Next, max(r.Wall, open.LastWall) // a search needs the times in order
	b := appendItem(open.Data, &r.Item, &last.Item)
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(r.At-last.At)), uint64(r.Wall-last.Wall))
	open.Data, open.LastAt, open.LastWall, *last = binary.AppendUvarint(b, r.Filter^last.Filter), r.At, r.Wall, r
	if s.state.Next-open.First < pageRecords && len(open.Data) < fullPageBytes {
		return false
	}
	s.pages, *last = append(s.pages, page{First: s.state.Next, LastAt: r.At, LastWall: r.Wall}), Record{}
	s.passOversized()
	return true
}

// Record finds one from First up to Next. It is valid until the cursor's next use.
func (s *Stream) Record(offset uint64, c *Cursor, from Reader) (*Record, error) {
	if c.record.Number != offset+1 && (c.record.Number != offset || c.position == len(c.data)) {
		if err := s.open(offset, c, from); err != nil {
			return nil, err
		}
	}
	for r := &c.record; r.Number <= offset; {
		in := wire.NewReader(c.data[c.position:])
		r.readNext(&in)
		c.position = len(c.data) - in.Len()
		if in.Err() != nil {
			*c = Cursor{}
			return nil, fmt.Errorf("read offset %d of a stream: %w", offset, in.Err())
		}
	}
	return &c.record, nil
}

// readNext turns a record into its successor.
func (r *Record) readNext(in *wire.Reader) {
	readItem(in, &r.Item)
	r.At += command.Millis(in.Uint())
	r.Wall += command.Millis(in.Uint())
	r.Filter ^= in.Uint()
}

// open puts the cursor in the page of an offset, and not past it.
func (s *Stream) open(offset uint64, c *Cursor, from Reader) (err error) {
	p := &s.pages[sort.Search(len(s.pages), func(i int) bool { return s.pages[i].First > offset })-1]
	if c.page != p.First || c.record.Number > offset {
		*c = Cursor{page: p.First}
	}
	c.data = p.Data
	if p.Stored.Length > 0 {
		c.data, err = from.Read(p.Stored)
		if err != nil {
			*c = Cursor{}
			return fmt.Errorf("read the stream's page in entry %d: %w", p.Stored.Index, err)
		}
		c.data = bytes.Clone(c.data) // or an idle reader would keep the whole entry in memory
	}
	return nil
}

// Since is the first offset of a record that came at or after both a machine
// time and a wall time, or Next.
func (s *Stream) Since(at, wall command.Millis, from Reader) (uint64, error) {
	i := sort.Search(len(s.pages), func(i int) bool { return s.pages[i].LastAt >= at && s.pages[i].LastWall >= wall })
	if i == len(s.pages) {
		return s.Next(), nil
	}
	var c Cursor
	for offset := max(s.pages[i].First, s.First()); offset < s.Next(); offset++ {
		if r, err := s.Record(offset, &c, from); err != nil || r.At >= at && r.Wall >= wall {
			return offset, err
		}
	}
	return s.Next(), nil
}

// DropOldest removes the first record of a stream that has one.
func (s *Stream) DropOldest(from Reader) error {
	r, err := s.Record(s.First(), &s.oldest, from)
	if err != nil {
		return err
	}
	s.state.Bytes -= int64(r.Message.BodyBytes)
	if s.state.Counted == s.Len() {
		s.state.Counted--
		s.state.EnvelopeBytes -= EnvelopeBytes(&r.Message)
	}
	s.state.First++
	if len(s.pages) > 1 && s.pages[1].First == s.First() {
		s.pages[0], s.pages = page{}, s.pages[1:]
		s.state.Settled = max(s.state.Settled-1, 0)
		s.passOversized()
	}
	if s.Len() > 0 {
		r, err = s.Record(s.First(), &s.oldest, from)
		if err == nil {
			s.state.OldestAt = r.At
		}
	}
	return err
}

// Unstored counts the full pages that are still in memory.
func (s *Stream) Unstored() int { return max(len(s.pages)-1-s.state.Settled, 0) }

// UnstoredPage gives the bytes of one of them, counting from the oldest.
func (s *Stream) UnstoredPage(i int) []byte { return s.pages[s.state.Settled+i].Data }

// Store frees the oldest of them, if data is that page, and notes where the log has it.
func (s *Stream) Store(data []byte, at command.Extent, withSpans bool) {
	if s.Unstored() == 0 || !bytes.Equal(s.UnstoredPage(0), data) {
		return
	}
	p := &s.pages[s.state.Settled]
	if withSpans {
		var items []Item
		var record Record
		for r := wire.NewReader(data); r.Len() > 0; {
			record.readNext(&r)
			items = append(items, record.Item)
		}
		p.Spans = spansOf(items)
	}
	p.Data, p.Stored = nil, at
	s.state.Settled++
	s.passOversized()
}

func (s *Stream) passOversized() {
	for s.Unstored() > 0 && len(s.UnstoredPage(0)) > MaxStoredPageBytes {
		s.state.Settled++
	}
}

// Walk visits all that the stream refers to in the log. It reads only the pages
// that have no spans, or have lost some of their records.
func (s *Stream) Walk(from Reader, stored func(...command.Extent), visit func(*command.Message)) error {
	var c Cursor
	for i := range s.pages {
		p, end := &s.pages[i], s.Next()
		if i+1 < len(s.pages) {
			end = s.pages[i+1].First
		}
		spans := p.Spans
		if p.First < s.First() {
			spans = nil
		}
		if p.Stored.Length > 0 && walkSpans(p.Stored, spans, stored) {
			continue
		}
		for offset := max(p.First, s.First()); offset < end; offset++ {
			r, err := s.Record(offset, &c, from)
			if err != nil {
				return err
			}
			visit(&r.Message)
		}
	}
	return nil
}

// Freeze returns a copy that another goroutine may read.
func (s *Stream) Freeze() *Stream { return &Stream{state: s.state, pages: slices.Clone(s.pages)} }

// Encode writes the stream, with the places of its stored pages.
func (s *Stream) Encode(w wire.StreamWriter) {
	w.Record(&s.state)
	w.Uint(uint64(len(s.pages)))
	for i := range s.pages {
		w.Record(&s.pages[i])
	}
}

// Decode fills an empty stream with what Encode wrote.
func (s *Stream) Decode(r *wire.StreamReader) {
	r.Record(&s.state)
	r.Each(func() {
		var p page
		r.Record(&p)
		s.pages = append(s.pages, p)
	})
	if s.First() > s.Next() || s.state.Settled < 0 || s.Next() > 0 && (len(s.pages) == 0 || s.pages[0].First > s.First()) {
		r.Fail(wire.ErrMalformed)
	}
}
