package fsm

import (
	"encoding/binary"
	"iter"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	// freeDrops are outside the budget, so that readers who use it all up cannot stop retention.
	freeDrops = 2

	// ageStep rounds up the timer of x-max-age, to spare a quiet cluster a tick for each message.
	ageStep command.Millis = 1000
)

func (q *queueState) isStream() bool { return q.Type == command.Stream }

func checkStream(q command.Queue, description string) *amqp.Error {
	if !q.Durable || q.Exclusive || q.AutoDelete {
		return invalidArgument("x-queue-type", description, "a stream must be durable, and neither exclusive nor auto-delete")
	}
	return nil
}

func notForStreams(what string, q *queueState) *amqp.Error {
	return amqp.ConnectionError(amqp.NotImplemented, "%s is not supported by streams, and %s is one", what, q.describe())
}

// filterOf stands for a filter value, or is 0 for what is not one.
func filterOf(value amqp.Value) uint64 {
	if _, isText := value.Bytes(); !isText {
		return 0
	}
	key := queue.KeyOf(value)
	return binary.BigEndian.Uint64(key[:])>>1 | 1
}

func (m *Machine) appendToStream(q *queueState, a *arrival) {
	e := q.features
	record := queue.Record{
		Item: queue.Item{Message: a.Message}, At: m.state.Now, Wall: m.state.Wall, Filter: filterOf(m.header(a, "x-stream-filter-value")),
	}
	e.stream.Append(record, m.bounds.pageRecords)
	if m.has(publishQuotas) {
		e.stream.CountEnvelope(&record.Message)
	}
	m.count(nil, q, command.Routed)
	e.Grown = len(q.consumers) > 0
	m.dispatch(q)
}

// retain drops the oldest messages of a stream that is over its size or age.
func (m *Machine) retain(q *queueState) {
	for dropped := 0; m.isPastRetention(q) && (dropped < freeDrops || m.budget > 0) && m.fault == nil; dropped++ {
		m.budget--
		m.dropFromQueue(q, retentionReason(q), 1)
		m.stop(q.features.stream.DropOldest(m.bodies))
	}
}

func retentionReason(q *queueState) command.DropReason {
	if q.settings.Exceeded(q.waiting()) {
		return command.DropMaxLength
	}
	return command.DropExpired
}

func (m *Machine) isPastRetention(q *queueState) bool {
	s, maxAge := q.features.stream, q.features.settings.MaxAge
	return s.Len() > 0 && (q.settings.Exceeded(s.Len(), s.Bytes()) || maxAge != 0 && m.state.Now > s.OldestAt()+maxAge)
}

func (m *Machine) streamDue(q *queueState) command.Millis {
	switch e := q.features; {
	case e.Grown || q.rotation.Front() != nil || m.isPastRetention(q):
		return m.state.Now
	case e.stream.Len() > 0 && e.settings.MaxAge != 0:
		return (e.stream.OldestAt()+e.settings.MaxAge)/ageStep*ageStep + ageStep
	default:
		return 0
	}
}

// browseStream ends early at a page that cannot be read.
func (m *Machine) browseStream(s *queue.Stream, skip int) iter.Seq[command.QueuedMessage] {
	return func(yield func(command.QueuedMessage) bool) {
		var cursor queue.Cursor
		for offset := s.First() + uint64(min(skip, s.Len())); offset < s.Next(); offset++ {
			r, err := s.Record(offset, &cursor, m.bodies)
			if err != nil || !yield(command.QueuedMessage{Message: r.Message, Number: offset}) {
				return
			}
		}
	}
}
