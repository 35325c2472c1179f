package queue

import (
	"encoding/binary"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// runItems is how many items a run holds when it is sealed.
const runItems = 128

// run is a sealed sequence of items, each stored as its difference from the
// one before. That takes about seven bytes an item, and holds no pointers for
// the collector to follow.
type run []byte

const (
	hasDeadline = 1 << iota
	hasMarks
	hasOverlay

	// isShort marks a first byte that is no item's flags, but the length of a
	// run with fewer than runItems.
	isShort = 0x80
)

// sealedRun is a run in the middle of a list.
type sealedRun struct {
	run
	deadline command.Millis // the earliest of its items, or 0
}

func sealRun(items []Item) sealedRun {
	sealed := sealedRun{seal(items), firstDeadline(items)}
	if len(items) < runItems {
		sealed.run = append(run{isShort | byte(len(items))}, sealed.run...)
	}
	return sealed
}

func (s sealedRun) expiry() expiry {
	if s.deadline == 0 {
		return expiry{}
	}
	return expiry{deadline: s.deadline, number: s.firstNumber()}
}

func (s run) len() int {
	if len(s) > 0 && s[0]&isShort != 0 {
		return int(s[0] &^ isShort)
	}
	return runItems
}

func (s run) reader() wire.Reader {
	if s.len() < runItems {
		s = s[1:]
	}
	return wire.NewReader(s)
}

func (s run) firstNumber() uint64 {
	r := s.reader()
	r.Byte()
	return uint64(r.Int())
}

func seal(items []Item) run {
	var scratch [runItems * 16]byte
	b, previous := scratch[:0], &Item{}
	for i := range items {
		b = appendItem(b, &items[i], previous)
		previous = &items[i]
	}
	return append(make(run, 0, len(b)), b...)
}

func appendItem(b []byte, item, previous *Item) []byte {
	var flags byte
	if item.Deadline != previous.Deadline {
		flags |= hasDeadline
	}
	if item.Returns != 0 || item.Priority != 0 || item.Reason != 0 {
		flags |= hasMarks
	}
	if item.Message.Overlay != previous.Message.Overlay {
		flags |= hasOverlay
	}
	at, before := item.Message.Extent, previous.Message.Extent
	b = binary.AppendVarint(append(b, flags), int64(item.Number-previous.Number))
	b = binary.AppendVarint(b, int64(at.Index-before.Index))
	b = binary.AppendVarint(b, int64(int32(at.Offset-before.Offset-before.Length)))
	b = binary.AppendVarint(b, int64(int32(at.Length-before.Length)))
	b = binary.AppendVarint(b, int64(int32(item.Message.BodyBytes-previous.Message.BodyBytes)))
	if flags&hasDeadline != 0 {
		b = binary.AppendVarint(b, int64(item.Deadline-previous.Deadline))
	}
	if flags&hasMarks != 0 {
		b = append(binary.AppendUvarint(b, uint64(item.Returns)), item.Priority, byte(item.Reason))
	}
	if flags&hasOverlay != 0 {
		b = wire.AppendBytes(b, item.Message.Overlay)
	}
	return b
}

// readItem turns item into its successor.
func readItem(r *wire.Reader, item *Item) {
	flags, at := r.Byte(), &item.Message.Extent
	item.Number += uint64(r.Int())
	at.Index += uint64(r.Int())
	at.Offset += at.Length + uint32(r.Int())
	at.Length += uint32(r.Int())
	item.Message.BodyBytes += uint32(r.Int())
	if flags&hasDeadline != 0 {
		item.Deadline += command.Millis(r.Int())
	}
	item.Returns, item.Priority, item.Reason = 0, 0, 0
	if flags&hasMarks != 0 {
		item.Returns, item.Priority, item.Reason = uint32(r.Uint()), r.Byte(), Reason(r.Byte())
	}
	if flags&hasOverlay != 0 {
		item.Message.Overlay = command.Overlay(r.Bytes())
	}
}

// open appends the run's items to dst.
func (s run) open(dst []Item) []Item {
	var item Item
	for r := s.reader(); r.Len() > 0; {
		readItem(&r, &item)
		dst = append(dst, item)
	}
	return dst
}
