package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// touch must be called in each entry that changes a queue. Finding it by name,
// waking it, counting for it and setting its timer all do.
func (q *queueState) touch() {
	if !q.touched && !q.deleted {
		q.touched = true
		q.vhost.machine.touched = append(q.vhost.machine.touched, q)
	}
}

// noteChanges catches up with the queues that have been touched, so that a
// vhost's size costs what has changed, and not what there is.
func (m *Machine) noteChanges() {
	for i, q := range m.touched {
		q.touched, m.touched[i] = false, nil
		if q.deleted {
			continue
		}
		m.notePages(q)
		m.store(q.vhost, q.storedBytes()-q.countedBytes)
		q.countedBytes = q.storedBytes()
		m.outdate(q, &q.imageStatus)
	}
	m.touched = m.touched[:0]
	for i, v := range m.resized {
		v.resized, m.resized[i] = false, nil
		if m.vhosts.get(v.Name) == v {
			m.checkStoredBytes(v, false)
		}
	}
	m.resized = m.resized[:0]
}

// forgetQueue undoes what noteChanges has noted of a queue that has been deleted.
func (m *Machine) forgetQueue(q *queueState) {
	m.notePages(q)
	m.store(q.vhost, -q.countedBytes)
	m.forgetImage(q)
}

// storedBytes is the size of the queue's messages, in every state.
func (q *queueState) storedBytes() int64 {
	_, waiting := q.waiting()
	_, dead := q.deadLetters()
	return waiting + dead + q.unackedBytes + q.envelopeBytes()
}

func (q *queueState) envelopeBytes() int64 {
	bytes := q.ready.EnvelopeBytes() + q.dead.EnvelopeBytes() + q.unackedEnvelopeBytes
	e := q.features
	if e == nil {
		return bytes
	}
	for i := range e.lines {
		bytes += e.lines[i].letters.EnvelopeBytes()
	}
	if e.stream != nil {
		bytes += e.stream.EnvelopeBytes()
	}
	return bytes + e.retrying.EnvelopeBytes()
}

func (g *interceptor) storedBytes() int64 { return g.held.Bytes() + g.held.EnvelopeBytes() }

func storedBytesOf(message *command.Message) int64 {
	return int64(message.BodyBytes) + queue.EnvelopeBytes(message)
}

// store changes what a vhost holds.
func (m *Machine) store(v *vhost, bytes int64) {
	v.storedBytes += bytes
	if bytes != 0 && !v.resized {
		v.resized, m.resized = true, append(m.resized, v)
	}
}

// StoredBytes adds up the messages in all queues and delays, counting each copy.
func (m *Machine) StoredBytes() (bytes int64) {
	for v := range m.vhosts.all() {
		bytes += v.storedBytes
	}
	return bytes
}
