package queue

import (
	"cmp"
	"math"
	"slices"
	"sort"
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
	r.plain.ascend(first, collect)
	for i := range r.higher {
		r.higher[i].ascend(first, collect)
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
	var inLanes [math.MaxUint8 + 1][]uint64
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

// runOf is the first run that may hold a number or a higher one.
func (l *List) runOf(number uint64) int {
	return max(sort.Search(len(l.runs), func(i int) bool { return l.runs[i].firstNumber() > number })-1, 0)
}

// ascend visits the items from a number on, in a list whose numbers ascend.
func (l *List) ascend(first uint64, visit func(*Item) bool) {
	each := func(items []Item) bool {
		for i := range items {
			if items[i].Number >= first && !visit(&items[i]) {
				return false
			}
		}
		return true
	}
	if !each(l.head) {
		return
	}
	var opened []Item
	for _, sealed := range l.runs[l.runOf(first):] {
		opened = sealed.open(opened[:0])
		if !each(opened) {
			return
		}
	}
	each(l.tail)
}

// remove takes out the items with some ascending numbers. It copies what it
// changes, since snapshots may share that.
func (l *List) remove(numbers []uint64) {
	for len(numbers) > 0 && l.Front().Number == numbers[0] {
		l.Pop()
		numbers = numbers[1:]
	}
	if len(numbers) == 0 {
		return
	}
	doomed := func(item Item) bool {
		_, found := slices.BinarySearch(numbers, item.Number)
		if found {
			l.bytes -= int64(item.Message.BodyBytes)
		}
		return found
	}
	lowest, highest := numbers[0], numbers[len(numbers)-1]
	if lowest <= l.head[len(l.head)-1].Number {
		l.head = slices.DeleteFunc(slices.Clone(l.head), doomed) // its first item stays
	}
	if len(l.tail) > 0 && highest >= l.tail[0].Number {
		l.tail = slices.DeleteFunc(slices.Clone(l.tail), doomed)
	}
	from, to := l.runOf(lowest), min(l.runOf(highest)+1, len(l.runs))
	var resealed []sealedRun
	for _, sealed := range l.runs[from:to] {
		l.forgetRun(sealed)
		if kept := slices.DeleteFunc(sealed.open(nil), doomed); len(kept) > 0 {
			shorter := sealRun(kept)
			l.noteRun(shorter)
			resealed = append(resealed, shorter)
		}
	}
	if l.frozen {
		l.runs, l.frozen = slices.Clone(l.runs), false
	}
	l.runs = slices.Replace(l.runs, from, to, resealed...)
}
