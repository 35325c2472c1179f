package fsm

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// A tick stops taking pages at so many bytes, or so many of long queues, which each have thousands of messages to read.
const (
	fullTickBytes    = 256 << 10
	queuePagesInTick = 2
)

// paging tracks the full pages that streams and long queues still hold in
// memory. Once there are enough, the leader copies them into a tick, and every
// replica swaps its own for that place in the log.
type paging struct {
	queues map[uint64]*queueState
	pages  int
}

func (q *queueState) unstoredPages() int {
	switch {
	case q.deleted:
		return 0
	case q.isStream():
		return q.features.stream.Unstored()
	case q.vhost.machine.has(queuesArePaged):
		return q.ready.UnstoredPages()
	default:
		return 0
	}
}

// notePages follows a change to a queue's pages.
func (m *Machine) notePages(q *queueState) {
	unstored := q.unstoredPages()
	switch unstored {
	case q.countedPages:
		return
	case 0:
		delete(m.paging.queues, q.ID)
	default:
		m.paging.queues[q.ID] = q
	}
	m.paging.pages += unstored - q.countedPages
	q.countedPages = unstored
}

func (q *queueState) eachUnstoredPage() iter.Seq[[]byte] {
	if !q.isStream() {
		return q.ready.EachUnstoredPage
	}
	return func(yield func([]byte) bool) {
		s := q.features.stream
		for i := range s.Unstored() {
			if page := s.UnstoredPage(i); len(page) <= queue.MaxStoredPageBytes && !yield(page) {
				return
			}
		}
	}
}

// Tick is the entry for the leader to write when NextDeadline has come. It is
// harmless if it commits late, or twice.
func (m *Machine) Tick() []byte {
	entry := command.AppendHeader(nil, 0, 0)
	if m.paging.pages < m.bounds.pagesPerTick {
		return entry
	}
	var b command.Buffer
	queuePages := 0
	for _, q := range inOrder(m.paging.queues) {
		for page := range q.eachUnstoredPage() {
			b.StorePage(q.ID, page)
			if !q.isStream() {
				queuePages++
			}
			if len(b.Bytes()) >= fullTickBytes || queuePages == queuePagesInTick {
				return command.AppendSection(entry, 0, b.Bytes())
			}
		}
	}
	return command.AppendSection(entry, 0, b.Bytes())
}

func (m *Machine) storePage(s *command.Scanner) {
	id, page, err := command.ParseStorePage(s.Payload)
	m.stop(err)
	m.noteChanges()
	q, at := m.paging.queues[id], extentOf(m.state.Index, s, page)
	switch {
	case q == nil:
		return
	case q.isStream():
		q.features.stream.Store(page, at, m.has(queuesArePaged))
	default:
		q.ready.Store(page, at, m.bodies)
	}
	q.touch()
}

// catchUnreadablePage is deferred by whatever may read a queue's page.
func catchUnreadablePage(report func(error)) {
	switch cause := recover().(type) {
	case nil:
	case queue.UnreadablePage:
		report(cause.Err)
	default:
		panic(cause)
	}
}
