package routing

import "slices"

// maxScannedTargets is the size up to which a scan beats a map.
const maxScannedTargets = 8

// A round numbers one pass over an index. Stamping what it has visited saves
// clearing marks afterwards. Rounds count from 1.
type round uint64

// targetSet holds the targets of bindings that match the same messages.
type targetSet[T comparable] struct {
	targets   []T
	bindings  []int     // how many bindings each target has here
	positions map[T]int // nil until there are more than maxScannedTargets
	collected round
}

func (s *targetSet[T]) empty() bool { return len(s.targets) == 0 }

func (s *targetSet[T]) find(target T) (int, bool) {
	if s.positions != nil {
		i, ok := s.positions[target]
		return i, ok
	}
	i := slices.Index(s.targets, target)
	return i, i >= 0
}

func (s *targetSet[T]) add(target T) {
	if i, ok := s.find(target); ok {
		s.bindings[i]++
		return
	}
	s.targets, s.bindings = append(s.targets, target), append(s.bindings, 1)
	if s.positions != nil {
		s.positions[target] = len(s.targets) - 1
	} else {
		s.indexPositions()
	}
}

func (s *targetSet[T]) remove(target T) {
	i, ok := s.find(target)
	if !ok {
		return
	}
	s.bindings[i]--
	if s.bindings[i] > 0 {
		return
	}
	last := len(s.targets) - 1
	if last == 0 {
		*s = targetSet[T]{}
		return
	}
	s.targets[i], s.bindings[i] = s.targets[last], s.bindings[last]
	if s.positions != nil {
		s.positions[s.targets[i]] = i
		delete(s.positions, target)
	}
	clear(s.targets[last:])
	s.targets, s.bindings = s.targets[:last], s.bindings[:last]
	if last < cap(s.targets)/4 {
		s.targets, s.bindings = slices.Clone(s.targets), slices.Clone(s.bindings)
		s.indexPositions()
	}
}

func (s *targetSet[T]) indexPositions() {
	s.positions = nil
	if len(s.targets) <= maxScannedTargets {
		return
	}
	s.positions = make(map[T]int, len(s.targets))
	for i, target := range s.targets {
		s.positions[target] = i
	}
}

// collect appends the targets once a round, so that a message which repeats a
// key thousands of times in CC does not multiply the result.
func (s *targetSet[T]) collect(now round, out []T) []T {
	if s.collected == now {
		return out
	}
	s.collected = now
	return append(out, s.targets...)
}
