package queue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/wire"
)

// Ready holds the messages that wait for a consumer, in order of priority and
// then of number.
type Ready struct {
	plain  List   // priority 0
	higher []lane // none is empty; the highest is first

	// Returned items came from the front of their lanes, so each precedes all
	// that is left of its own. It is nil while there are none.
	returned         *btree.BTreeG[Item]
	returnedExpiries expiries

	length int
	bytes  int64
}

type lane struct {
	priority uint8
	List
}

func precedes(a, b Item) bool {
	return a.Priority > b.Priority || a.Priority == b.Priority && a.Number < b.Number
}

// Len is the number of messages.
func (r *Ready) Len() int { return r.length }

// Bytes is the size of their bodies.
func (r *Ready) Bytes() int64 { return r.bytes }

// Push adds a new message behind the others of its priority.
func (r *Ready) Push(item *Item) {
	r.count(item, 1)
	if item.Priority == 0 {
		r.plain.Push(item)
		return
	}
	i, found := slices.BinarySearchFunc(r.higher, item.Priority, func(l lane, p uint8) int { return cmp.Compare(p, l.priority) })
	if !found {
		r.higher = slices.Insert(r.higher, i, lane{priority: item.Priority})
	}
	r.higher[i].Push(item)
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
}

// Front is the next message of a queue that has one.
func (r *Ready) Front() Item {
	if item, ok := r.returnedFirst(); ok {
		return item
	}
	if len(r.higher) > 0 {
		return *r.higher[0].Front()
	}
	return *r.plain.Front()
}

func (r *Ready) returnedFirst() (Item, bool) {
	if r.returned == nil {
		return Item{}, false
	}
	item, _ := r.returned.Min()
	return item, len(r.higher) == 0 || item.Priority >= r.higher[0].priority
}

// Pop removes the next message of a queue that has one.
func (r *Ready) Pop() Item {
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
		skip, more, above := skip, true, 256
		for _, l := range append(slices.Clip(r.higher), lane{List: r.plain}) {
			r.eachReturned(int(l.priority), above, func(item Item) bool {
				if skip > 0 {
					skip--
				} else {
					more = yield(&item)
				}
				return more
			})
			if !more {
				return
			}
			for item := range l.From(skip) {
				if !yield(item) {
					return
				}
			}
			skip, above = max(skip-l.Len(), 0), int(l.priority)
		}
	}
}

// eachReturned visits the returned items with lowest <= priority < above.
func (r *Ready) eachReturned(lowest, above int, visit func(Item) bool) {
	if r.returned == nil {
		return
	}
	r.returned.AscendGreaterOrEqual(Item{Priority: uint8(above - 1)}, func(item Item) bool {
		return int(item.Priority) >= lowest && visit(item)
	})
}

// Freeze returns a copy that another goroutine may read. It shares the items.
func (r *Ready) Freeze() Ready {
	frozen := Ready{plain: r.plain.Freeze(), length: r.length, bytes: r.bytes}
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
	r.eachReturned(0, 256, func(item Item) bool {
		returned.Push(&item)
		return true
	})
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
	var returned List
	returned.Decode(in)
	for item := range returned.From(0) {
		r.Return(item)
	}
}
