package cluster

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// effectSorter gives each session its effects of one entry in one call. It
// works on runs of one connection, and copies only when those interleave.
type effectSorter struct {
	runs     []effectRun
	sessions []*session
	sorted   []command.Effect
}

type effectRun struct {
	session    *session
	start, end int
}

func (s *effectSorter) dispatch(e *epoch, effects []command.Effect) {
	if len(effects) == 0 {
		return
	}
	s.findRuns(e, effects)
	if len(s.runs) == len(s.sessions) {
		for _, run := range s.runs {
			run.session.handle(effects[run.start:run.end:run.end])
		}
	} else {
		s.gather(effects)
	}
	for _, session := range s.sessions {
		session.effectCount = 0
	}
	clear(s.runs)
	clear(s.sessions)
	s.runs, s.sessions = s.runs[:0], s.sessions[:0]
}

func (s *effectSorter) findRuns(e *epoch, effects []command.Effect) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for start, end := 0, 0; start < len(effects); start = end {
		epoch, connection := effects[start].Epoch, effects[start].Connection
		for end < len(effects) && effects[end].Connection == connection && effects[end].Epoch == epoch {
			end++
		}
		session := e.sessions[connection]
		if session == nil || epoch != e.id {
			continue
		}
		if session.effectCount == 0 {
			s.sessions = append(s.sessions, session)
		}
		session.effectCount += end - start
		s.runs = append(s.runs, effectRun{session, start, end})
	}
}

// gather is a counting sort by session, which keeps the order within each.
func (s *effectSorter) gather(effects []command.Effect) {
	total := 0
	for _, session := range s.sessions {
		session.effectEnd = total
		total += session.effectCount
	}
	sorted := slices.Grow(s.sorted, total)[:total]
	for _, run := range s.runs {
		run.session.effectEnd += copy(sorted[run.session.effectEnd:], effects[run.start:run.end])
	}
	for _, session := range s.sessions {
		end := session.effectEnd
		session.handle(sorted[end-session.effectCount : end : end])
	}
	clear(sorted)
	if total <= maxKeptEffects {
		s.sorted = sorted[:0]
	}
}
