package queue

import (
	"iter"

	"github.com/warren-broker/warren/internal/wire"
)

// List is a first-in, first-out sequence of items: an open head, sealed runs
// and an open tail. Items that it has written are never written again, so
// snapshots share them.
type List struct {
	head  []Item
	runs  []sealedRun
	tail  []Item
	bytes int64

	missing  int      // items that were removed from the runs
	expiries expiries // of the runs
	frozen   bool     // a snapshot shares the slice of runs
}

// Freeze returns a copy that another goroutine may read.
func (l *List) Freeze() List {
	l.frozen = true
	return List{head: l.head, runs: l.runs, tail: l.tail, bytes: l.bytes, missing: l.missing}
}

func (l *List) appendRun(sealed sealedRun) {
	l.runs = append(l.runs, sealed)
	l.noteRun(sealed)
}

func (l *List) noteRun(sealed sealedRun) {
	l.missing += runItems - sealed.len()
	l.expiries.add(sealed.expiry())
}

func (l *List) forgetRun(sealed sealedRun) {
	l.missing -= runItems - sealed.len()
	l.expiries.remove(sealed.expiry())
}

// Len is the number of items.
func (l *List) Len() int { return len(l.head) + len(l.runs)*runItems - l.missing + len(l.tail) }

// Bytes is the size of the items' bodies.
func (l *List) Bytes() int64 { return l.bytes }

// Push adds an item at the end.
func (l *List) Push(item *Item) {
	if len(l.tail) == cap(l.tail) {
		// Size the room by the list, so that a deep one allocates once a run
		// and a shallow one stays small.
		l.tail = append(make([]Item, 0, min(max(4*l.Len(), 2), runItems)), l.tail...)
	}
	l.tail = append(l.tail, *item)
	l.bytes += int64(item.Message.BodyBytes)
	switch {
	case len(l.head) == 0:
		l.refill()
	case len(l.tail) == runItems:
		l.appendRun(sealRun(l.tail))
		l.tail = nil
	}
}

// Front is the first item, or nil. It must not be changed.
func (l *List) Front() *Item {
	if len(l.head) == 0 {
		return nil
	}
	return &l.head[0]
}

// Pop removes the first item of a list that has one.
func (l *List) Pop() Item {
	item := l.head[0]
	l.head = l.head[1:]
	l.bytes -= int64(item.Message.BodyBytes)
	if len(l.head) == 0 {
		l.refill()
	}
	return item
}

// refill keeps the head from being empty while the list is not.
func (l *List) refill() {
	switch {
	case len(l.runs) > 0:
		l.forgetRun(l.runs[0])
		l.head, l.runs = l.runs[0].open(make([]Item, 0, runItems)), l.runs[1:]
		if len(l.runs) == 0 {
			l.runs = nil
		}
	case len(l.tail) > 0:
		l.head, l.tail = l.tail, l.tail[len(l.tail):]
	default:
		*l = List{}
	}
}

// From yields the items after the first skip. Each is valid until the next.
func (l *List) From(skip int) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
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
		if !each(l.head) {
			return
		}
		passed := 0
		if l.missing == 0 {
			passed = min(skip/runItems, len(l.runs))
			skip -= passed * runItems
		}
		for ; passed < len(l.runs) && l.runs[passed].len() <= skip; passed++ {
			skip -= l.runs[passed].len()
		}
		var opened []Item
		for _, sealed := range l.runs[passed:] {
			opened = sealed.open(opened[:0])
			if !each(opened) {
				return
			}
		}
		each(l.tail)
	}
}

// Encode writes the list with its runs as they are.
func (l *List) Encode(w wire.StreamWriter) {
	w.Uint(uint64(l.Len()))
	if l.Len() == 0 {
		return
	}
	w.Uint(uint64(l.bytes))
	w.Bytes(seal(l.head))
	w.Uint(uint64(len(l.runs)))
	for _, sealed := range l.runs {
		w.Bytes(sealed.run)
	}
	w.Bytes(seal(l.tail))
}

// Decode fills an empty list with what Encode wrote.
func (l *List) Decode(r *wire.StreamReader) {
	length := r.Uint()
	if length == 0 {
		return
	}
	l.bytes = int64(r.Uint())
	l.head = run(r.Bytes()).open(nil)
	var opened []Item
	r.Each(func() {
		stored := run(r.Bytes())
		opened = stored.open(opened[:0])
		l.appendRun(sealedRun{stored, firstDeadline(opened)})
	})
	l.tail = run(r.Bytes()).open(nil)
	if uint64(l.Len()) != length || len(l.head) == 0 || len(l.tail) >= runItems {
		r.Fail(wire.ErrMalformed)
	}
}
