package queue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// keptEntries is the room that an empty ledger may keep for its next burst.
const keptEntries = 2048

// Ledger holds a channel's outstanding deliveries in the order of their tags.
// Settled ones leave gaps, which are closed before the ledger grows.
type Ledger[D any] struct {
	entries []Entry[D]
	first   int // entries before it are gaps, and it is none
	length  int
}

// Entry is a delivery in a Ledger. A pointer to it is valid until the next Add.
type Entry[D any] struct {
	Tag      command.DeliveryTag
	Delivery D
	settled  bool
}

// Len is the number of outstanding deliveries.
func (l *Ledger[D]) Len() int { return l.length }

// Add makes room for a delivery whose tag is above all the others.
func (l *Ledger[D]) Add(tag command.DeliveryTag) *D {
	if len(l.entries) == cap(l.entries) && l.length <= len(l.entries)/2 {
		l.entries = slices.DeleteFunc(l.entries, func(e Entry[D]) bool { return e.settled })
		l.first = 0
	}
	l.entries = append(l.entries, Entry[D]{Tag: tag})
	l.length++
	return &l.entries[len(l.entries)-1].Delivery
}

// Find returns the outstanding delivery with a tag, or nil.
func (l *Ledger[D]) Find(tag command.DeliveryTag) *Entry[D] {
	live := l.entries[l.first:]
	if len(live) == 0 {
		return nil
	}
	i := uint64(tag - live[0].Tag)
	if i >= uint64(len(live)) || live[i].Tag != tag {
		at, found := slices.BinarySearchFunc(live, tag, func(e Entry[D], t command.DeliveryTag) int { return cmp.Compare(e.Tag, t) })
		if !found {
			return nil
		}
		i = uint64(at)
	}
	if live[i].settled {
		return nil
	}
	return &live[i]
}

// Remove settles an entry.
func (l *Ledger[D]) Remove(e *Entry[D]) {
	*e = Entry[D]{Tag: e.Tag, settled: true}
	l.length--
	if l.length > 0 {
		for l.entries[l.first].settled {
			l.first++
		}
		return
	}
	l.entries, l.first = l.entries[:0], 0
	if cap(l.entries) > keptEntries {
		l.entries = nil
	}
}

// Through yields the outstanding deliveries up to a tag. The loop may Remove
// them, but not Add.
func (l *Ledger[D]) Through(last command.DeliveryTag) iter.Seq[*Entry[D]] {
	return func(yield func(*Entry[D]) bool) {
		for i := l.first; i < len(l.entries) && l.entries[i].Tag <= last; i++ {
			if !l.entries[i].settled && !yield(&l.entries[i]) {
				return
			}
		}
	}
}

// All is Through without a bound.
func (l *Ledger[D]) All() iter.Seq[*Entry[D]] { return l.Through(^command.DeliveryTag(0)) }
