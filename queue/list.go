package queue

import (
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/wire"
)

// List is a first-in, first-out sequence of items. The zero value is empty.
type List struct {
	*segments // nil while it is empty
}

// segments are a head, sealed runs and a tail, all packed. Snapshots share their
// bytes, and those that one has seen are never written again.
type segments struct {
	front Item
	head  run // what follows front, as differences from it
	runs  []sealedRun

	tail       run
	tailLength int
	last       Item // of the tail

	length               int
	bytes, envelopeBytes int64

	hasDeadlines bool     // it may have an item that expires
	expiries     expiries // of the runs
	frozen       bool     // a snapshot shares the slice of runs
	tailFrozen   bool     // a snapshot shares the start of the tail
	paging       listPaging
}

// Len is the number of items.
func (l *List) Len() int {
	if l.segments == nil {
		return 0
	}
	return l.length
}

// Bytes is the size of the items' bodies.
func (l *List) Bytes() int64 {
	if l.segments == nil {
		return 0
	}
	return l.bytes
}

// EnvelopeBytes is the size of the rest of them.
func (l *List) EnvelopeBytes() int64 {
	if l.segments == nil {
		return 0
	}
	return l.envelopeBytes
}

// Front is the first item, or nil. It must not be changed, and is valid until the list is.
func (l *List) Front() *Item {
	if l.segments == nil {
		return nil
	}
	return &l.front
}

// Push adds an item at the end.
func (l *List) Push(item *Item) {
	if l.segments == nil {
		l.segments = &segments{front: *item}
	} else {
		l.appendToTail(item)
	}
	l.count(item, 1)
}

func (s *segments) count(item *Item, sign int) {
	s.length += sign
	s.bytes += int64(sign) * int64(item.Message.BodyBytes)
	s.envelopeBytes += int64(sign) * EnvelopeBytes(&item.Message)
	s.hasDeadlines = s.hasDeadlines || item.Deadline != 0
}

func (s *segments) appendToTail(item *Item) {
	if cap(s.tail)-len(s.tail) < usualItemBytes {
		// Size the room by the list, so that a deep one allocates once a run and a shallow one stays small.
		s.tail = slices.Grow(s.tail, (min(s.length, runItems-s.tailLength)+4)*usualItemBytes/2)
	}
	s.tail, s.last = appendItem(s.tail, item, &s.last), *item
	s.tailLength++
	if s.tailLength < runItems {
		return
	}
	sealed := sealedRun{run: slices.Clone(s.tail)}
	if s.hasDeadlines {
		sealed.deadline = sealed.firstDeadline(Item{})
	}
	s.tail, s.tailLength, s.last = s.tail[:0], 0, Item{}
	if s.tailFrozen {
		s.tail, s.tailFrozen = nil, false
	}
	s.replaceRuns(len(s.runs), len(s.runs), sealed)
}

// replaceRuns is the only change to the runs that is not at their start.
func (s *segments) replaceRuns(from, to int, with ...sealedRun) {
	for _, sealed := range s.runs[from:to] {
		s.expiries.remove(sealed.expiry())
	}
	for _, sealed := range with {
		s.expiries.add(sealed.expiry())
	}
	if s.frozen && from < len(s.runs) {
		s.runs, s.frozen = slices.Clone(s.runs), false
	}
	s.runs = slices.Replace(s.runs, from, to, with...)
	s.countPageable()
}

// Pop removes the first item of a list that has one.
func (l *List) Pop() Item {
	item := l.front
	l.count(&item, -1)
	if l.length == 0 {
		l.segments = nil
		return item
	}
	if len(l.head) == 0 {
		l.refill()
	}
	r := wire.NewReader(l.head)
	readItem(&r, &l.front)
	l.head = r.Rest()
	return item
}

// refill makes the next segment the head.
func (s *segments) refill() {
	s.front = Item{}
	if len(s.runs) == 0 {
		s.head, s.tail, s.tailLength, s.last = slices.Clip(s.tail), s.tail[len(s.tail):], 0, Item{}
		return
	}
	s.recall(0)
	s.expiries.remove(s.runs[0].expiry())
	s.head, s.runs = s.runs[0].items(), s.runs[1:]
	if len(s.runs) == 0 {
		s.runs = nil
	}
	s.countPageable()
}

func (s *segments) openHead() []Item { return s.head.openAfter(s.front, []Item{s.front}) }

// setHead takes from one item to a run of them.
func (s *segments) setHead(items []Item) {
	s.front, s.head = items[0], sealAfter(&items[0], items[1:])
}

// setTail takes fewer items than a run.
func (s *segments) setTail(items []Item) {
	s.tail, s.tailLength, s.last = seal(items), len(items), Item{}
	if len(items) > 0 {
		s.last = items[len(items)-1]
	}
}

// From yields the items after the first skip. Each is valid until the next.
func (l *List) From(skip int) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		if l.segments == nil {
			return
		}
		skip := skip
		each := func(items []Item) bool {
			for i := skip; i < len(items); i++ {
				if !yield(&items[i]) {
					return false
				}
			}
			skip = max(skip-len(items), 0)
			return true
		}
		opened := l.openHead()
		if !each(opened) {
			return
		}
		for _, sealed := range l.runs {
			if length := sealed.len(); length <= skip {
				skip -= length
				continue
			}
			opened = l.open(sealed, opened[:0])
			if !each(opened) {
				return
			}
		}
		each(l.tail.open(opened[:0]))
	}
}

// Freeze returns a copy that another goroutine may read.
func (l *List) Freeze() List {
	if l.segments == nil {
		return List{}
	}
	l.frozen, l.tailFrozen = true, true
	frozen := *l.segments
	frozen.runs, frozen.tail, frozen.expiries = slices.Clip(frozen.runs), slices.Clip(frozen.tail), expiries{}
	return List{&frozen}
}

// Encode writes the list with its runs as they are.
func (l *List) Encode(w wire.StreamWriter) {
	w.Uint(uint64(l.Len()))
	if l.Len() == 0 {
		return
	}
	w.Uint(uint64(l.bytes))
	w.Bytes(append(appendItem(nil, &l.front, &Item{}), l.head...))
	w.Uint(uint64(len(l.runs)))
	for _, sealed := range l.runs {
		w.Bytes(sealed.run)
	}
	w.Bytes(l.tail)
}

// Decode fills an empty list with what Encode wrote.
func (l *List) Decode(r *wire.StreamReader) {
	length := r.Uint()
	if length == 0 {
		return
	}
	s := &segments{bytes: int64(r.Uint())}
	head := run(r.Bytes()).open(nil)
	s.length = len(head)
	r.Each(func() {
		sealed, envelopeBytes := sealedFrom(r.Bytes())
		s.envelopeBytes += envelopeBytes
		s.runs, s.length = append(s.runs, sealed), s.length+sealed.len()
		s.expiries.add(sealed.expiry())
	})
	tail := run(r.Bytes()).open(nil)
	s.length += len(tail)
	if uint64(s.length) != length || len(head) == 0 || len(tail) >= runItems {
		r.Fail(wire.ErrMalformed)
		return
	}
	s.envelopeBytes += envelopeBytesOf(head) + envelopeBytesOf(tail)
	s.setHead(head)
	s.setTail(tail)
	s.hasDeadlines = firstDeadline(head) != 0 || firstDeadline(tail) != 0 || s.expiries.tree != nil
	s.countPageable()
	l.segments = s
}
