package bench

import (
	"math"
	"math/bits"
)

// sequenceSet holds numbers that arrive roughly in order from zero. It takes a
// bit for each one beyond the first gap.
type sequenceSet struct {
	fullWords uint64
	words     []uint64
}

// add reports whether n is new.
func (s *sequenceSet) add(n uint64) bool {
	if n/64 < s.fullWords {
		return false
	}
	i, bit := n/64-s.fullWords, uint64(1)<<(n%64)
	for uint64(len(s.words)) <= i {
		s.words = append(s.words, 0)
	}
	if s.words[i]&bit != 0 {
		return false
	}
	s.words[i] |= bit
	for len(s.words) > 0 && s.words[0] == math.MaxUint64 {
		s.fullWords++
		if len(s.words) == 1 {
			s.words = s.words[:0] // keeps the memory
		} else {
			s.words = s.words[1:]
		}
	}
	return true
}

func (s *sequenceSet) word(i uint64) uint64 {
	switch {
	case i < s.fullWords:
		return math.MaxUint64
	case i-s.fullWords < uint64(len(s.words)):
		return s.words[i-s.fullWords]
	default:
		return 0
	}
}

// missingFrom counts the members that other lacks.
func (s *sequenceSet) missingFrom(other *sequenceSet) (count int64) {
	for i := other.fullWords; i < s.fullWords+uint64(len(s.words)); i++ {
		count += int64(bits.OnesCount64(s.word(i) &^ other.word(i)))
	}
	return count
}
