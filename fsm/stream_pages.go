package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// fullTickBytes is where a tick stops taking pages.
const fullTickBytes = 256 << 10

// paging tracks the full pages that streams still hold in memory. Once there
// are enough, the leader copies them into a tick, and every replica swaps its
// own for that place in the log.
type paging struct {
	streams map[uint64]*queueState
	pages   int
}

// notePages follows a change to a stream's pages.
func (m *Machine) notePages(q *queueState) {
	e, unstored := q.features, 0
	if q.isStream() && !q.deleted {
		unstored = e.stream.Unstored()
	}
	switch unstored {
	case e.unstored:
		return
	case 0:
		delete(m.paging.streams, q.ID)
	default:
		m.paging.streams[q.ID] = q
	}
	m.paging.pages += unstored - e.unstored
	e.unstored = unstored
}

// Tick is the entry for the leader to write when NextDeadline has come. It is
// harmless if it commits late, or twice.
func (m *Machine) Tick() []byte {
	entry := command.AppendHeader(nil, 0, 0)
	if m.paging.pages < m.bounds.pagesPerTick {
		return entry
	}
	var b command.Buffer
	for _, q := range inOrder(m.paging.streams) {
		s := q.features.stream
		for i := 0; i < s.Unstored() && len(b.Bytes()) < fullTickBytes; i++ {
			if page := s.UnstoredPage(i); len(page) <= queue.MaxStoredPageBytes {
				b.StorePage(q.ID, page)
			}
		}
	}
	return command.AppendSection(entry, 0, b.Bytes())
}

func (m *Machine) storePage(s *command.Scanner) {
	id, page, err := command.ParseStorePage(s.Payload)
	m.stop(err)
	if q := m.paging.streams[id]; q != nil {
		q.features.stream.Store(page, m.extent(s, page))
		m.notePages(q)
	}
}
