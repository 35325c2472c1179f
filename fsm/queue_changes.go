package fsm

import (
	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// This file follows which queues change, so that a vhost's size and a snapshot
// each cost what has changed, and not what there is.
const (
	// Past so many queues whose images are out of date, each entry looks at a
	// few of them, and at one more for each queue that it has changed.
	keptStale         = 1024
	leastStaleInEntry = 64
	mostStaleInEntry  = 1024

	// A queue must have been left alone for so many entries to be worth a new
	// image early, and for so long if its last image did not last.
	settledEntries                = 4
	settledMillis  command.Millis = 1000

	// A record with larger arguments is encoded by each snapshot's writer, or they would take their memory twice.
	maxEncodedArgumentBytes = 1024
)

// queueImage is a queue as a snapshot has it. What it holds never changes, so snapshots share it.
type queueImage struct {
	name  string
	turns []byte
	*queueContents

	// It has one of these.
	record  *queueRecord
	encoded []byte
}

func (q *queueImage) encodedRecord() []byte {
	if q.record != nil {
		return wire.Marshal(q.record)
	}
	return q.encoded
}

// queueContents is apart so that idle queues can share one.
type queueContents struct {
	ready    queue.Ready
	dead     queue.List
	features *features
}

var (
	noContents queueContents
	noTurns    = wire.Marshal(turns{})
)

// turns is the order of a queue's consumers, by their ids.
type turns struct {
	Rotation []uint64 `cbor:",omitempty"`
	Active   uint64   `cbor:",omitempty"`
}

func newImages() *btree.BTreeG[*queueImage] {
	return btree.NewG(treeDegree, func(a, b *queueImage) bool { return a.name < b.name })
}

func (q *queueState) image() *queueImage {
	image := &queueImage{name: q.Name, turns: noTurns, queueContents: &noContents}
	if len(q.Arguments) > maxEncodedArgumentBytes {
		image.record = new(q.queueRecord)
	} else {
		image.encoded = wire.Marshal(&q.queueRecord)
	}
	if len(q.consumers) > 0 {
		order := turns{Rotation: idsInTurn(&q.rotation)}
		if q.active != nil {
			order.Active = q.active.ID
		}
		image.turns = wire.Marshal(&order)
	}
	if q.ready.Len()+q.dead.Len() > 0 || q.features != nil {
		image.queueContents = &queueContents{ready: q.ready.Freeze(), dead: q.dead.Freeze(), features: q.features.freeze()}
	}
	return image
}

// touch must be called in each entry that changes a queue. Finding it by name,
// waking it, counting for it and setting its timer all do.
func (q *queueState) touch() {
	if !q.touched && !q.deleted {
		q.touched = true
		q.vhost.machine.touched = append(q.vhost.machine.touched, q)
	}
}

// noteChanges catches up with the queues that have been touched.
func (m *Machine) noteChanges() {
	for i, q := range m.touched {
		q.touched, m.touched[i] = false, nil
		if q.deleted {
			continue
		}
		m.notePages(q)
		m.store(q.vhost, q.storedBytes()-q.countedBytes)
		q.countedBytes = q.storedBytes()
		if !q.stale {
			q.stale, m.stale = true, append(m.stale, q)
			q.busy = m.state.Now-q.changedAt < settledMillis
			q.vhost.images.Delete(&queueImage{name: q.Name}) // it holds on to messages that have left
		}
		q.changedIn, q.changedAt = m.state.Index, m.state.Now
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
	q.vhost.images.Delete(&queueImage{name: q.Name})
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

// renewSomeImages keeps the next snapshot's work small. It changes no state.
func (m *Machine) renewSomeImages(changed int) {
	for range min(len(m.stale)-keptStale, leastStaleInEntry+changed, mostStaleInEntry) {
		q := m.stale[0]
		m.stale[0], m.stale = nil, m.stale[1:]
		if q.deleted || m.hasSettled(q) {
			q.renewImage()
		} else {
			m.stale = append(m.stale, q)
		}
	}
}

func (m *Machine) hasSettled(q *queueState) bool {
	return q.changedIn+settledEntries <= m.state.Index && (!q.busy || q.changedAt+settledMillis <= m.state.Now)
}

func (m *Machine) renewAllImages() {
	for _, q := range m.stale {
		q.renewImage()
	}
	m.stale = nil
}

func (q *queueState) renewImage() {
	q.stale = false
	if !q.deleted {
		q.vhost.images.ReplaceOrInsert(q.image())
	}
}
