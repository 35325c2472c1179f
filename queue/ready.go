package queue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// Ready holds the messages that wait for a consumer, in order of priority and
// then of number.
type Ready struct {
	plain  List   // priority 0
	higher []lane // none is empty; the highest is first

	// Returned items stay out of their lanes until there are many, since most
	// are delivered again at once. It is nil while there are none.
	returned         *btree.BTreeG[Item]
	returnedExpiries expiries

	length               int
	bytes, envelopeBytes int64
}

// looseReturns is how many returned messages are worth packing.
const looseReturns = 1024

type lane struct {
	priority uint8
	List
}

func precedes(a, b Item) bool {
	return a.Priority > b.Priority || a.Priority == b.Priority && a.Number < b.Number
}

// lists yields the lanes that have messages, the highest first.
func (r *Ready) lists() iter.Seq[*List] {
	return func(yield func(*List) bool) {
		for i := range r.higher {
			if !yield(&r.higher[i].List) {
				return
			}
		}
		if r.plain.Len() > 0 {
			yield(&r.plain)
		}
	}
}

// Len is the number of messages.
func (r *Ready) Len() int { return r.length }

// Bytes is the size of their bodies.
func (r *Ready) Bytes() int64 { return r.bytes }

// EnvelopeBytes is the size of the rest of them.
func (r *Ready) EnvelopeBytes() int64 { return r.envelopeBytes }

// Push adds a new message behind the others of its priority.
func (r *Ready) Push(item *Item) {
	r.count(item, 1)
	r.lane(item.Priority).Push(item)
}

// lane makes one if there is none. The caller must put an item in it.
func (r *Ready) lane(priority uint8) *List {
	if priority == 0 {
		return &r.plain
	}
	i, found := slices.BinarySearchFunc(r.higher, priority, func(l lane, p uint8) int { return cmp.Compare(p, l.priority) })
	if !found {
		r.higher = slices.Insert(r.higher, i, lane{priority: priority})
	}
	return &r.higher[i].List
}

// Return puts a delivered message back in its place.
func (r *Ready) Return(item *Item) {
	r.count(item, 1)
	if r.returned == nil {
		r.returned = btree.NewWithFreeListG(16, precedes, btree.NewFreeListG[Item](0))
	}
	r.returned.ReplaceOrInsert(*item)
	r.returnedExpiries.add(item.expiry())
}

// PackReturned moves some returned messages into their lanes, if there are
// many. A message takes a tenth of the memory there.
func (r *Ready) PackReturned() {
	if r.returned != nil && r.returned.Len() >= looseReturns {
		r.mergeReturned(looseReturns)
	}
}

// mergeReturned takes the first so many.
func (r *Ready) mergeReturned(most int) {
	for r.returned != nil && most > 0 {
		first, _ := r.returned.Min()
		items := make([]Item, 0, min(most, r.returned.Len()))
		r.returned.Ascend(func(item Item) bool {
			if item.Priority != first.Priority || len(items) == most {
				return false
			}
			items = append(items, item)
			return true
		})
		if len(items) == r.returned.Len() {
			r.returned, r.returnedExpiries = nil, expiries{}
		} else {
			for i := range items {
				r.removeReturned(&items[i])
			}
		}
		r.lane(first.Priority).merge(items)
		most -= len(items)
	}
}

func (r *Ready) removeReturned(item *Item) {
	r.returned.Delete(*item)
	r.returnedExpiries.remove(item.expiry())
	if r.returned.Len() == 0 {
		r.returned = nil
	}
}

func (r *Ready) count(item *Item, sign int) {
	r.length += sign
	r.bytes += int64(sign) * int64(item.Message.BodyBytes)
	r.envelopeBytes += int64(sign) * EnvelopeBytes(&item.Message)
}

// Front is the next message of a queue that has one.
func (r *Ready) Front() Item {
	if item, ok := r.returnedFirst(); ok {
		return item
	}
	return *r.laneFront()
}

// FrontDeadline is that of the next message of a queue that has one.
func (r *Ready) FrontDeadline() command.Millis {
	if r.returned == nil {
		return r.laneFront().Deadline
	}
	return r.Front().Deadline
}

// laneFront is nil if the lanes are empty.
func (r *Ready) laneFront() *Item {
	if len(r.higher) > 0 {
		return r.higher[0].Front()
	}
	return r.plain.Front()
}

func (r *Ready) returnedFirst() (Item, bool) {
	if r.returned == nil {
		return Item{}, false
	}
	item, _ := r.returned.Min()
	other := r.laneFront()
	return item, other == nil || precedes(item, *other)
}

// Pop removes the next message of a queue that has one.
func (r *Ready) Pop() Item {
	if r.returned == nil && len(r.higher) == 0 {
		r.count(r.plain.Front(), -1)
		return r.plain.Pop()
	}
	item, wasReturned := r.returnedFirst()
	switch {
	case wasReturned:
		r.removeReturned(&item)
	case len(r.higher) > 0:
		item = r.higher[0].Pop()
		if r.higher[0].Len() == 0 {
			r.higher = slices.Delete(r.higher, 0, 1)
		}
	default:
		item = r.plain.Pop()
	}
	r.count(&item, -1)
	return item
}

// From yields the messages after the first skip, in the order of delivery.
// Each is valid until the next.
func (r *Ready) From(skip int) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		merged := r.Freeze()
		merged.mergeReturned(merged.length)
		skip := skip
		for l := range merged.lists() {
			for item := range l.From(skip) {
				if !yield(item) {
					return
				}
			}
			skip = max(skip-l.Len(), 0)
		}
	}
}

func (r *Ready) eachReturned(visit func(*Item)) {
	if r.returned != nil {
		r.returned.Ascend(func(item Item) bool {
			visit(&item)
			return true
		})
	}
}

// Walk visits all that the messages refer to in the log.
func (r *Ready) Walk(stored func(...command.Extent), visit func(*command.Message)) {
	for l := range r.lists() {
		l.Walk(stored, visit)
	}
	r.eachReturned(func(item *Item) { visit(&item.Message) })
}

// Freeze returns a copy that another goroutine may read. It shares the items.
func (r *Ready) Freeze() Ready {
	frozen := Ready{plain: r.plain.Freeze(), length: r.length, bytes: r.bytes, envelopeBytes: r.envelopeBytes}
	for i := range r.higher {
		frozen.higher = append(frozen.higher, lane{r.higher[i].priority, r.higher[i].Freeze()})
	}
	if r.returned != nil {
		frozen.returned = r.returned.Clone()
	}
	return frozen
}

// Encode writes the messages.
func (r *Ready) Encode(w wire.StreamWriter) {
	r.plain.Encode(w)
	w.Uint(uint64(len(r.higher)))
	for i := range r.higher {
		r.higher[i].Encode(w)
	}
	var returned List
	r.eachReturned(returned.Push)
	returned.Encode(w)
}

// Decode fills an empty Ready with what Encode wrote.
func (r *Ready) Decode(in *wire.StreamReader) {
	r.plain.Decode(in)
	r.length, r.bytes = r.plain.Len(), r.plain.Bytes()
	in.Each(func() {
		var l lane
		l.Decode(in)
		if l.Front() == nil {
			in.Fail(wire.ErrMalformed)
			return
		}
		l.priority = l.Front().Priority
		r.higher = append(r.higher, l)
		r.length, r.bytes = r.length+l.Len(), r.bytes+l.Bytes()
	})
	for l := range r.lists() {
		r.envelopeBytes += l.EnvelopeBytes()
	}
	var returned List
	returned.Decode(in)
	for item := range returned.From(0) {
		r.Return(item)
	}
}
