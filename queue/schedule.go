package queue

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// Schedule holds items until they fall due, in order of that time and then of
// number. New items are sorted into small sequences, which are packed as runs
// are and merged only as they are read.
type Schedule struct {
	loose                []timed                 // sorted
	packed               *btree.BTreeG[sequence] // by their fronts; nil while there are none
	length               int
	bytes, envelopeBytes int64
}

type timed struct {
	Item
	due command.Millis
}

func compareTimed(a, b timed) int {
	if a.due != b.due {
		return cmp.Compare(a.due, b.due)
	}
	return cmp.Compare(a.Number, b.Number)
}

// sequence is an item, and those that follow it as differences.
type sequence struct {
	front     timed
	rest      []byte
	heldBytes int // of the memory that rest is the end of
}

func appendTimed(b []byte, t, previous *timed) []byte {
	return binary.AppendVarint(appendItem(b, &t.Item, &previous.Item), int64(t.due-previous.due))
}

func packTimed(items []timed) []byte {
	var b []byte
	previous := &timed{}
	for i := range items {
		b, previous = appendTimed(b, &items[i], previous), &items[i]
	}
	return b
}

// advance makes the next item the front, if there is one.
func (s *sequence) advance() bool {
	if len(s.rest) == 0 {
		return false
	}
	r := wire.NewReader(s.rest)
	readItem(&r, &s.front.Item)
	s.front.due += command.Millis(r.Int())
	s.rest = r.Rest()
	return true
}

// Len is the number of items.
func (s *Schedule) Len() int { return s.length }

// Bytes is the size of their bodies.
func (s *Schedule) Bytes() int64 { return s.bytes }

// EnvelopeBytes is the size of the rest of them.
func (s *Schedule) EnvelopeBytes() int64 { return s.envelopeBytes }

// Add takes an item whose number no other in the schedule has.
func (s *Schedule) Add(item *Item, due command.Millis) {
	s.length++
	s.bytes += int64(item.Message.BodyBytes)
	s.envelopeBytes += EnvelopeBytes(&item.Message)
	t := timed{*item, due}
	i, _ := slices.BinarySearchFunc(s.loose, t, compareTimed)
	s.loose = slices.Insert(s.loose, i, t)
	if len(s.loose) == runItems {
		s.keepRest(sequence{rest: packTimed(s.loose)})
		s.loose = s.loose[:0]
	}
}

// keepRest keeps what follows a sequence's front.
func (s *Schedule) keepRest(q sequence) {
	if !q.advance() {
		return
	}
	// One late item must not hold on to the memory of all that went before it.
	if q.heldBytes == 0 || len(q.rest) < q.heldBytes/4 {
		q.rest, q.heldBytes = bytes.Clone(q.rest), len(q.rest)
	}
	if s.packed == nil {
		s.packed = btree.NewWithFreeListG(16, func(a, b sequence) bool { return compareTimed(a.front, b.front) < 0 }, btree.NewFreeListG[sequence](0))
	}
	s.packed.ReplaceOrInsert(q)
}

func (s *Schedule) front() (first timed, isLoose bool) {
	if s.packed != nil {
		if q, _ := s.packed.Min(); len(s.loose) == 0 || compareTimed(q.front, s.loose[0]) < 0 {
			return q.front, false
		}
	}
	return s.loose[0], true
}

// Due is the time of the first item, or 0 if there is none.
func (s *Schedule) Due() command.Millis {
	if s.length == 0 {
		return 0
	}
	first, _ := s.front()
	return first.due
}

// Pop removes the first item, if it is due by now.
func (s *Schedule) Pop(now command.Millis) (Item, bool) {
	if s.length == 0 {
		return Item{}, false
	}
	first, isLoose := s.front()
	switch {
	case first.due > now:
		return Item{}, false
	case isLoose:
		s.loose = s.loose[1:]
	default:
		q, _ := s.packed.DeleteMin()
		s.keepRest(q)
		if s.packed.Len() == 0 {
			s.packed = nil
		}
	}
	s.bytes -= int64(first.Message.BodyBytes)
	s.envelopeBytes -= EnvelopeBytes(&first.Message)
	s.length--
	if s.length == 0 {
		*s = Schedule{}
	}
	return first.Item, true
}

func (s *Schedule) eachSequence(visit func(sequence) bool) {
	if s.packed != nil {
		s.packed.Ascend(visit)
	}
}

// All yields the items in no useful order. Each is valid until the next.
func (s *Schedule) All() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for i := range s.loose {
			if !yield(&s.loose[i].Item) {
				return
			}
		}
		s.eachSequence(func(q sequence) bool {
			for yield(&q.front.Item) {
				if !q.advance() {
					return true
				}
			}
			return false
		})
	}
}

// Freeze returns a copy that another goroutine may read.
func (s *Schedule) Freeze() Schedule {
	frozen := *s
	frozen.loose = slices.Clone(s.loose)
	if s.packed != nil {
		frozen.packed = s.packed.Clone()
	}
	return frozen
}

// Encode writes the schedule with its sequences as they are.
func (s *Schedule) Encode(w wire.StreamWriter) {
	w.Uint(uint64(s.length))
	w.Uint(uint64(s.bytes))
	w.Bytes(packTimed(s.loose))
	if s.packed == nil {
		w.Uint(0)
		return
	}
	w.Uint(uint64(s.packed.Len()))
	var b []byte
	s.eachSequence(func(q sequence) bool {
		b = append(appendTimed(b[:0], &q.front, &timed{}), q.rest...)
		w.Bytes(b)
		return true
	})
}

// Decode fills an empty schedule with what Encode wrote.
func (s *Schedule) Decode(r *wire.StreamReader) {
	s.length, s.bytes = int(r.Uint()), int64(r.Uint())
	for q := (sequence{rest: r.Bytes()}); q.advance(); {
		s.loose = append(s.loose, q.front)
	}
	r.Each(func() { s.keepRest(sequence{rest: r.Bytes()}) })
	if (s.length == 0) != (len(s.loose) == 0 && s.packed == nil) || len(s.loose) >= runItems {
		r.Fail(wire.ErrMalformed)
		return
	}
	for item := range s.All() {
		s.envelopeBytes += EnvelopeBytes(&item.Message)
	}
}
