package queue

import (
	"cmp"
	"math"
	"slices"
)

// This file takes messages out of the middle of a queue, by their numbers.

// Between lists the messages numbered from first to last, in that order. It
// also gives the lowest number above those, or math.MaxUint64.
func (r *Ready) Between(first, last uint64) (items []Item, next uint64) {
	next = math.MaxUint64
	collect := func(item *Item) bool {
		if item.Number > last {
			next = min(next, item.Number)
			return false
		}
		items = append(items, *item)
		return true
	}
	for l := range r.lists() {
		l.ascend(first, collect)
	}
	for priority := math.MaxUint8; r.returned != nil && priority >= 0; {
		below := -1
		r.returned.AscendGreaterOrEqual(Item{Priority: uint8(priority), Number: first}, func(item Item) bool {
			below = int(item.Priority)
			if below < priority {
				return false
			}
			below--
			return collect(&item)
		})
		priority = below
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Compare(a.Number, b.Number) })
	return items, next
}

// Remove takes out some of the messages that it holds, given in the order of their numbers.
func (r *Ready) Remove(items []Item) {
	inLanes := map[uint8][]uint64{}
	for i := range items {
		item := &items[i]
		r.count(item, -1)
		if r.returned != nil && r.returned.Has(*item) {
			r.removeReturned(item)
		} else {
			inLanes[item.Priority] = append(inLanes[item.Priority], item.Number)
		}
	}
	r.plain.remove(inLanes[0])
	for i := range r.higher {
		r.higher[i].remove(inLanes[r.higher[i].priority])
	}
	r.higher = slices.DeleteFunc(r.higher, func(l lane) bool { return l.Len() == 0 })
}
