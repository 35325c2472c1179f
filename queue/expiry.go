package queue

import (
	"cmp"
	"slices"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
)

// This file finds the messages that have expired, wherever they stand. Its
// indexes follow from the items, and are not stored.

// expiry is the deadline of a returned item, or the first deadline in a sealed run.
type expiry struct {
	deadline command.Millis
	number   uint64
	priority uint8
}

// expiries is ordered by deadline. The zero value is empty, and holds no memory.
type expiries struct{ tree *btree.BTreeG[expiry] }

func (e *expiries) add(entry expiry) {
	if entry.deadline == 0 {
		return
	}
	if e.tree == nil {
		e.tree = btree.NewWithFreeListG(16, func(a, b expiry) bool {
			return cmp.Or(cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.number, b.number)) < 0
		}, btree.NewFreeListG[expiry](0))
	}
	e.tree.ReplaceOrInsert(entry)
}

func (e *expiries) remove(entry expiry) {
	if entry.deadline == 0 || e.tree == nil { // a frozen copy has none
		return
	}
	e.tree.Delete(entry)
	if e.tree.Len() == 0 {
		e.tree = nil
	}
}

// first is the zero expiry if there are none.
func (e *expiries) first() (entry expiry) {
	if e.tree != nil {
		entry, _ = e.tree.Min()
	}
	return entry
}

func (i *Item) expiry() expiry { return expiry{i.Deadline, i.Number, i.Priority} }

// Earliest picks between two times, of which 0 means never.
func Earliest(a, b command.Millis) command.Millis {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func firstDeadline(items []Item) (deadline command.Millis) {
	for i := range items {
		deadline = Earliest(deadline, items[i].Deadline)
	}
	return deadline
}

func (s *segments) headDeadline() command.Millis {
	return Earliest(s.front.Deadline, s.head.firstDeadline(s.front))
}

func (s *segments) nextDeadline() command.Millis {
	if !s.hasDeadlines {
		return 0
	}
	return Earliest(Earliest(s.headDeadline(), s.expiries.first().deadline), s.tail.firstDeadline(Item{}))
}

// partWith opens the head, the run or the tail that has the list's next deadline.
func (s *segments) partWith(deadline command.Millis) []Item {
	switch deadline {
	case s.headDeadline():
		return s.openHead()
	case s.expiries.first().deadline:
		s.recall(s.runOf(s.expiries.first().number))
		return s.runs[s.runOf(s.expiries.first().number)].open(nil)
	default:
		return s.tail.open(nil)
	}
}

// NextDeadline is the earliest of any message, or 0.
func (r *Ready) NextDeadline() command.Millis {
	deadline, _ := r.nextToExpire()
	return deadline
}

// nextToExpire gives no list if the message is a returned one.
func (r *Ready) nextToExpire() (deadline command.Millis, in *List) {
	deadline = r.returnedExpiries.first().deadline
	for l := range r.lists() {
		if next := l.nextDeadline(); Earliest(deadline, next) != deadline {
			deadline, in = next, l
		}
	}
	return deadline, in
}

// TakeExpired removes the message that expired first, with any neighbours that
// have expired too. It returns at most a run of them, in the order of their deadlines.
func (r *Ready) TakeExpired(now command.Millis) []Item {
	deadline, in := r.nextToExpire()
	if deadline == 0 || now <= deadline {
		return nil
	}
	var items []Item
	if in == nil {
		first := r.returnedExpiries.first()
		item, _ := r.returned.Get(Item{Priority: first.priority, Number: first.number})
		items = append(items, item)
	} else {
		for _, item := range in.partWith(deadline) {
			if item.Expired(now) {
				items = append(items, item)
			}
		}
	}
	r.Remove(items)
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(a.Deadline, b.Deadline) })
	return items
}
