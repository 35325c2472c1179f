package queue

import (
	"cmp"
	"iter"
	"slices"
)

// Turn is a consumer's place in at most one Rotation.
type Turn[C any] struct {
	Consumer C

	rotation       *Rotation[C]
	priority       int64
	previous, next *Turn[C]
}

// Taken tells whether the turn is in a rotation.
func (s *Turn[C]) Taken() bool { return s.rotation != nil }

// Rotation gives consumers their turns: the highest priority first, and round
// robin within one. It holds only those who may have credit, so that finding
// the next does not depend on how many have none.
type Rotation[C any] struct {
	rings []*Turn[C] // the first turn of each priority, the highest first
}

func (r *Rotation[C]) ring(priority int64) (int, bool) {
	return slices.BinarySearchFunc(r.rings, priority, func(s *Turn[C], p int64) int { return cmp.Compare(p, s.priority) })
}

// Join puts a free turn behind the others of its priority.
func (r *Rotation[C]) Join(s *Turn[C], priority int64) {
	s.rotation, s.priority = r, priority
	i, found := r.ring(priority)
	if !found {
		s.previous, s.next = s, s
		r.rings = slices.Insert(r.rings, i, s)
		return
	}
	s.previous, s.next = r.rings[i].previous, r.rings[i]
	s.previous.next, s.next.previous = s, s
}

// Leave takes the turn out of its rotation, if it is in one.
func (s *Turn[C]) Leave() {
	r := s.rotation
	if r == nil {
		return
	}
	switch i, _ := r.ring(s.priority); {
	case s.next == s:
		r.rings = slices.Delete(r.rings, i, i+1)
	case r.rings[i] == s:
		r.rings[i] = s.next
	}
	s.previous.next, s.next.previous = s.next, s.previous
	s.rotation, s.previous, s.next = nil, nil, nil
}

// Front is the turn whose turn it is, or nil.
func (r *Rotation[C]) Front() *Turn[C] {
	if len(r.rings) == 0 {
		return nil
	}
	return r.rings[0]
}

// Advance ends the turn of the front turn.
func (r *Rotation[C]) Advance() { r.rings[0] = r.rings[0].next }

// All yields the consumers in the order of their turns.
func (r *Rotation[C]) All() iter.Seq[C] {
	return func(yield func(C) bool) {
		for _, first := range r.rings {
			for s, more := first, true; more; s, more = s.next, s.next != first {
				if !yield(s.Consumer) {
					return
				}
			}
		}
	}
}
