package fsm

import (
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// A record with larger arguments is encoded by each snapshot's writer, or they would take their memory twice.
const maxEncodedArgumentBytes = 1024

type queueImage struct {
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

func (q *queueState) image() *queueImage {
	image := &queueImage{turns: noTurns, queueContents: &noContents}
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

func (q *queueState) keepImage() { q.vhost.queueImages.put(q.Name, q.image()) }

func (q *queueState) dropImage() { q.vhost.queueImages.remove(q.Name) }

func (q *queueImage) encode(w wire.StreamWriter, machine *machineRecord) {
	w.Bytes(q.encodedRecord())
	w.Bytes(q.turns)
	q.ready.Encode(w)
	if machine.has(secondSnapshotFormat) {
		q.ready.EncodePaging(w)
	}
	q.dead.Encode(w)
	if q.features != nil {
		q.features.encode(w, machine)
	}
}
