package transport

import (
	"sync"

	"github.com/warren-broker/warren/internal/command"
)

// itemBytes is about what an item takes in the outbox, or adds on the wire.
const itemBytes = 128

// item is something to write. One without a kind is ready-made frames.
type item struct {
	ch          *channel
	kind        command.EffectKind
	redelivered bool
	noAck       bool
	remaining   uint32 // messages, after a get
	tag         uint64
	consumer    string
	message     command.Message
	data        []byte // the frames, or the headers that a delivery adds
	returned    *command.Envelope
}

func (it *item) isDelivery() bool { return it.kind == command.Deliver || it.kind == command.GetOk }

// owedBytes is the memory that the client's own requests make the item take.
// Deliveries are bounded by the machine's window instead, and must not pause
// the acks that would end them.
func (it *item) owedBytes() int64 {
	switch {
	case it.kind == command.Deliver:
		return 0
	case it.returned != nil:
		return int64(2*itemBytes + len(it.returned.Properties) + len(it.returned.Body))
	default:
		return int64(itemBytes + len(it.data))
	}
}

var itemLists = sync.Pool{New: func() any { return new([]item) }}

// outbox is the queue of what waits for a connection's writer. It holds no
// memory while it is empty.
type outbox struct {
	items     *[]item
	head      int    // the index of the first item
	popped    uint64 // items ever taken out
	owedBytes int64  // of the items, and of those that the writer has not finished
	sealed    bool   // what is pushed is dropped
	finished  bool   // nothing more will come
}

func (o *outbox) empty() bool { return o.items == nil }

// push returns the item's position, which counts from 1 and is never reused.
func (o *outbox) push(it *item) (position uint64) {
	if o.sealed {
		return 0
	}
	if o.items == nil {
		o.items, _ = itemLists.Get().(*[]item)
	}
	items := *o.items
	if len(items) == cap(items) && o.head > len(items)/2 {
		kept := copy(items, items[o.head:])
		clear(items[kept:])
		items, o.head = items[:kept], 0
	}
	items = append(items, *it)
	*o.items = items
	o.owedBytes += it.owedBytes()
	return o.popped + uint64(len(items)-o.head)
}

// at returns the item at a position, or nil if it has left.
func (o *outbox) at(position uint64) *item {
	if position <= o.popped {
		return nil
	}
	return &(*o.items)[o.head+int(position-o.popped-1)]
}

func (o *outbox) first() *item { return &(*o.items)[o.head] }

func (o *outbox) pop() {
	*o.first() = item{}
	o.popped++
	if o.head++; o.head == len(*o.items) {
		*o.items = (*o.items)[:0]
		itemLists.Put(o.items)
		o.items, o.head = nil, 0
	}
}
