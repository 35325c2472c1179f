package fault

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Step is one fault of a round. Its times count from the round's start.
type Step struct {
	Fault
	From, Until time.Duration
	Seed        uint64 // of the fault's own choices
}

// Schedule deals rounds of one to three overlapping faults.
type Schedule struct {
	random *rand.Rand
	faults []Fault
	deck   []Fault // have not yet led a round; so each comes up before any does twice
}

// NewSchedule returns the schedule of a seed.
func NewSchedule(seed uint64, faults []Fault) *Schedule {
	return &Schedule{random: rand.New(rand.NewPCG(seed, 0)), faults: faults}
}

// Next returns the next round.
func (s *Schedule) Next() []Step {
	if len(s.deck) == 0 {
		s.deck = slices.Clone(s.faults)
	}
	i := s.random.IntN(len(s.deck))
	first := Step{Fault: s.deck[i], Until: max(s.length(), s.deck[i].AtLeast), Seed: s.random.Uint64()}
	s.deck = slices.Delete(s.deck, i, i+1)

	round := []Step{first}
	for range pick(s.random, 0, 1, 2, 2) {
		f := pick(s.random, s.faults...)
		from := s.between(0, first.Until)
		if !slices.ContainsFunc(round, func(other Step) bool { return other.Layer == f.Layer }) {
			length := max(s.between(time.Second/5, 4*time.Second), f.AtLeast)
			round = append(round, Step{Fault: f, From: from, Until: from + length, Seed: s.random.Uint64()})
		}
	}
	return round
}

// length is shorter than an election, longer than one, or longer than the broker waits for a silent node.
func (s *Schedule) length() time.Duration {
	switch s.random.IntN(5) {
	case 0:
		return s.between(time.Second/5, time.Second)
	case 1:
		return s.between(8*time.Second, 13*time.Second)
	default:
		return s.between(time.Second, 5*time.Second)
	}
}

func (s *Schedule) between(low, high time.Duration) time.Duration {
	return low + time.Duration(s.random.Int64N(int64(high-low)))
}
