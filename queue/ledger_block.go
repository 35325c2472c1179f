package queue

import (
	"encoding/binary"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// Packable is a delivery that a ledger can pack. Its shape is all of it but its
// item and its time, and most of a channel's deliveries share a few.
type Packable[D any] interface {
	comparable
	Split() (shape D, item Item, at command.Millis)
	Join(item Item, at command.Millis) D
}

// Block is up to a run of deliveries, at about ten bytes each. It never changes.
type Block[D any] struct {
	Last   command.DeliveryTag
	Shapes []D
	Data   []byte
}

func pack[D Packable[D]](entries []Entry[D]) (b Block[D]) {
	var scratch [runItems * 16]byte
	data := scratch[:0]
	var previous timed
	for i := range entries {
		e := &entries[i]
		if e.settled {
			continue
		}
		shape, item, at := e.Delivery.Split()
		place := slices.Index(b.Shapes, shape)
		if place < 0 {
			place, b.Shapes = len(b.Shapes), append(b.Shapes, shape)
		}
		next := timed{item, at}
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(e.Tag-b.Last)), uint64(place))
		data, previous, b.Last = appendTimed(data, &next, &previous), next, e.Tag
	}
	b.Data = slices.Clone(data)
	return b
}

// Unpack appends a block's deliveries. It stops at one that is malformed.
func Unpack[D Packable[D]](b Block[D], entries []Entry[D]) []Entry[D] {
	var tag command.DeliveryTag
	var t timed
	for r := wire.NewReader(b.Data); r.Len() > 0; {
		tag += command.DeliveryTag(r.Uint())
		place := r.Uint()
		readItem(&r, &t.Item)
		t.due += command.Millis(r.Int())
		if place >= uint64(len(b.Shapes)) {
			break
		}
		entries = append(entries, Entry[D]{Tag: tag, Delivery: b.Shapes[place].Join(t.Item, t.due)})
	}
	return entries
}
