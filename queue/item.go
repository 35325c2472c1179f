package queue

import "github.com/warren-broker/warren/internal/command"

// Item is one queue's copy of a message.
type Item struct {
	Message  command.Message
	Number   uint64         // its place in the queue, which a requeue keeps
	Deadline command.Millis // the last instant at which it may be delivered; 0 for none
	Returns  uint32         // how often a consumer had it and gave it back
	Priority uint8
	Reason   Reason // why it waits to be dead-lettered
}

// Expired tells whether the item's time to live is over.
func (i *Item) Expired(now command.Millis) bool { return i.Deadline != 0 && now > i.Deadline }

// EnvelopeBytes is what is stored of a message besides its body: its address and its properties.
func EnvelopeBytes(m *command.Message) int64 {
	bytes := int64(m.Extent.Length) - int64(m.BodyBytes)
	if m.Overlay != "" {
		bytes += stagedBytes(m.Overlay)
	}
	return bytes
}

func stagedBytes(o command.Overlay) (bytes int64) {
	for _, chunk := range o.Chunks() {
		bytes += int64(chunk.Length)
	}
	return bytes
}

func envelopeBytesOf(items []Item) (bytes int64) {
	for i := range items {
		bytes += EnvelopeBytes(&items[i].Message)
	}
	return bytes
}

// Reason is why a message left its queue as a dead letter.
type Reason uint8

// The reasons for dead-lettering.
const (
	Rejected Reason = iota + 1
	Expired
	MaxLength
	DeliveryLimit

	// MustRoute is no death. It marks a delayed message that waits on if no queue is bound when it is due.
	MustRoute
)

// Drop is the same reason for a message that has no dead-letter exchange to go to.
func (r Reason) Drop() command.DropReason {
	switch r {
	case Rejected:
		return command.DropRejected
	case Expired:
		return command.DropExpired
	case MaxLength:
		return command.DropMaxLength
	default:
		return command.DropDeliveryLimit
	}
}

// String is the reason as x-death spells it.
func (r Reason) String() string { return r.Drop().String() }
