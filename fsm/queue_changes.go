package fsm

import (
	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// This file follows which queues change, so that a vhost's size and a snapshot
// each cost what has changed, and not what there is.
const (
	// Past so many queues whose images are out of date, each entry looks at some of them.
	keptStale    = 1024
	staleInEntry = 1024

	// settledEntries is how long a queue must have been left alone to be worth a new image early.
	settledEntries = 4
)

// queueImage is a queue as a snapshot has it. It never changes, so snapshots share it.
type queueImage struct {
	name          string
	record, turns []byte
	*queueContents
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
	image := &queueImage{name: q.Name, record: wire.Marshal(&q.queueRecord), turns: noTurns, queueContents: &noContents}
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
		q.touched, q.changedAt, m.touched[i] = false, m.state.Index, nil
		if q.deleted {
			continue
		}
		m.notePages(q)
		m.store(q.vhost, q.storedBytes()-q.countedBytes)
		q.countedBytes = q.storedBytes()
		if !q.stale {
			q.stale, m.stale = true, append(m.stale, q)
			q.vhost.images.Delete(&queueImage{name: q.Name}) // it holds on to messages that have left
		}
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

// storedBytes is the size of the queue's bodies, in every state.
func (q *queueState) storedBytes() int64 {
	_, waiting := q.waiting()
	_, dead := q.deadLetters()
	return waiting + dead + q.unackedBytes
}

// store changes what a vhost holds.
func (m *Machine) store(v *vhost, bytes int64) {
	v.storedBytes += bytes
	if bytes != 0 && !v.resized {
		v.resized, m.resized = true, append(m.resized, v)
	}
}

// StoredBytes adds up the bodies in all queues and delays, counting each copy.
func (m *Machine) StoredBytes() (bytes int64) {
	for v := range m.vhosts.all() {
		bytes += v.storedBytes
	}
	return bytes
}

// renewSomeImages keeps the next snapshot's work small. It changes no state.
func (m *Machine) renewSomeImages() {
	for range min(len(m.stale)-keptStale, staleInEntry) {
		q := m.stale[0]
		m.stale[0], m.stale = nil, m.stale[1:]
		if q.deleted || q.changedAt+settledEntries <= m.state.Index {
			q.renewImage()
		} else {
			m.stale = append(m.stale, q)
		}
	}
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
