package queue

import (
	"cmp"
	"slices"
	"sort"
)

// This file works in the middle of a list whose numbers ascend.

// runOf is the first run that may hold a number or a higher one.
func (s *segments) runOf(number uint64) int { return max(s.runsUpTo(number)-1, 0) }

// runsUpTo counts the runs that start at or before a number.
func (s *segments) runsUpTo(number uint64) int {
	return sort.Search(len(s.runs), func(i int) bool { return s.runs[i].firstNumber() > number })
}

// ascend visits the items from a number on.
func (l *List) ascend(first uint64, visit func(*Item) bool) {
	if l.segments == nil {
		return
	}
	each := func(items []Item) bool {
		for i := range items {
			if items[i].Number >= first && !visit(&items[i]) {
				return false
			}
		}
		return true
	}
	opened := l.openHead()
	if !each(opened) {
		return
	}
	for _, sealed := range l.runs[l.runOf(first):] {
		opened = l.open(sealed, opened[:0])
		if !each(opened) {
			return
		}
	}
	each(l.tail.open(opened[:0]))
}

// remove takes out the items with some ascending numbers, which lie close together.
func (l *List) remove(numbers []uint64) {
	for len(numbers) > 0 && l.front.Number == numbers[0] {
		l.Pop()
		numbers = numbers[1:]
	}
	if len(numbers) == 0 {
		return
	}
	doomed := func(item Item) bool {
		_, found := slices.BinarySearch(numbers, item.Number)
		if found {
			l.count(&item, -1)
		}
		return found
	}
	lowest, highest := numbers[0], numbers[len(numbers)-1]
	if l.runsUpTo(lowest) == 0 {
		l.setHead(slices.DeleteFunc(l.openHead(), doomed)) // its first item stays
	}
	if l.tailLength > 0 && highest >= l.tail.firstNumber() {
		l.setTail(slices.DeleteFunc(l.tail.open(nil), doomed))
	}
	for i := l.runsUpTo(highest) - 1; i >= l.runOf(lowest); i-- {
		l.recall(i)
	}
	from, to := l.runOf(lowest), l.runsUpTo(highest)
	var resealed []sealedRun
	for _, sealed := range l.runs[from:to] {
		resealed = append(resealed, sealRuns(slices.DeleteFunc(sealed.open(nil), doomed))...)
	}
	l.replaceRuns(from, to, resealed...)
}

// merge puts items, whose numbers ascend, in their places.
func (l *List) merge(items []Item) {
	if l.segments == nil {
		l.Push(&items[0])
		items = items[1:]
	}
	for i := range items {
		l.count(&items[i], 1)
	}
	for len(items) > 0 {
		items = l.mergeIntoOneSegment(items)
	}
}

// mergeIntoOneSegment returns the items that belong to later ones.
func (s *segments) mergeIntoOneSegment(items []Item) (rest []Item) {
	first := items[0].Number
	if s.tailLength > 0 && first > s.tail.firstNumber() {
		merged := sortedByNumber(s.tail.open(nil), items)
		whole := len(merged) / runItems * runItems
		s.replaceRuns(len(s.runs), len(s.runs), sealRuns(merged[:whole])...)
		s.setTail(merged[whole:])
		return nil
	}
	if before := s.runsUpTo(first); before > 0 {
		s.recall(before - 1)
	}
	next := s.runsUpTo(first)
	n := len(items)
	if next < len(s.runs) {
		n = countBelow(items, s.runs[next].firstNumber())
	} else if s.tailLength > 0 {
		n = countBelow(items, s.tail.firstNumber())
	}
	if next > 0 {
		s.replaceRuns(next-1, next, sealRuns(sortedByNumber(s.runs[next-1].open(nil), items[:n]))...)
		return items[n:]
	}
	merged := sortedByNumber(s.openHead(), items[:n])
	inHead := min(len(merged), runItems)
	s.setHead(merged[:inHead])
	s.replaceRuns(0, 0, sealRuns(merged[inHead:])...)
	return items[n:]
}

func countBelow(items []Item, number uint64) int {
	return sort.Search(len(items), func(i int) bool { return items[i].Number >= number })
}

func sortedByNumber(own, others []Item) []Item {
	own = append(own, others...)
	slices.SortFunc(own, func(a, b Item) int { return cmp.Compare(a.Number, b.Number) })
	return own
}
