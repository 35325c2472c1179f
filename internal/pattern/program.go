package pattern

import (
	"regexp/syntax"
	"slices"
)

type lookAroundMatcher struct {
	lookArounds []lookAround // each after those within it
	whole       program
}

type lookAround struct {
	program
	negative bool
}

func (m *lookAroundMatcher) MatchString(name string) bool {
	s := subject{runes: []rune(name)}
	for _, l := range m.lookArounds {
		holds := l.ends(&s)
		for at := range holds {
			holds[at] = holds[at] != l.negative
		}
		s.holds = append(s.holds, holds)
	}
	return slices.Contains(m.whole.ends(&s), true)
}

// subject is a name. A position is before one of its characters, or at its end.
type subject struct {
	runes []rune
	holds [][]bool // by look-around and position
}

// runeAt gives -1 beyond either end.
func (s *subject) runeAt(at int) rune {
	if at < 0 || at >= len(s.runes) {
		return -1
	}
	return s.runes[at]
}

type program struct {
	code      *syntax.Prog
	backwards bool
}

// ends tells for each position whether a match ends there. It follows all ways
// through the program at once, so it runs no instruction twice at a position.
func (p program) ends(s *subject) []bool {
	ends := make([]bool, len(s.runes)+1)
	lastRun := make([]int, len(p.code.Inst)) // the step, from 1
	var now, next []uint32
	for step := range ends {
		at, ahead := step, step
		if p.backwards {
			at = len(s.runes) - step
			ahead = at - 1
		}
		before, after, read := s.runeAt(at-1), s.runeAt(at), s.runeAt(ahead)
		now = append(now, uint32(p.code.Start))
		for len(now) > 0 {
			index := now[len(now)-1]
			now = now[:len(now)-1]
			if lastRun[index] == step+1 {
				continue
			}
			lastRun[index] = step + 1
			switch inst := &p.code.Inst[index]; inst.Op {
			case syntax.InstFail:
			case syntax.InstMatch:
				ends[at] = true
			case syntax.InstAlt, syntax.InstAltMatch:
				now = append(now, inst.Out, inst.Arg)
			case syntax.InstNop:
				now = append(now, inst.Out)
			case syntax.InstEmptyWidth:
				if inst.MatchEmptyWidth(before, after) {
					now = append(now, inst.Out)
				}
			case syntax.InstCapture:
				if group := inst.Arg / 2; group == 0 || s.holds[group-1][at] {
					now = append(now, inst.Out)
				}
			default:
				if read >= 0 && inst.MatchRune(read) {
					next = append(next, inst.Out)
				}
			}
		}
		now, next = next, now
	}
	return ends
}
