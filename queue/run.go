package queue

import (
	"encoding/binary"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// runItems is how many items a run holds when it is sealed.
const runItems = 128

// usualItemBytes is more than most packed items take.
const usualItemBytes = 16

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

// sealedRun is a run in the middle of a list, or the stub of a page of them.
type sealedRun struct {
	run
	deadline command.Millis // the earliest of its items, or 0
}

// sealRuns fills as many runs as the items need.
func sealRuns(items []Item) (runs []sealedRun) {
	for chunk := range slices.Chunk(items, runItems) {
		sealed := sealedRun{seal(chunk), firstDeadline(chunk)}
		if len(chunk) < runItems {
			sealed.run = append(run{isShort | byte(len(chunk))}, sealed.run...)
		}
		runs = append(runs, sealed)
	}
	return runs
}

func sealedFrom(stored run) (sealed sealedRun, envelopeBytes int64) {
	if stored.isStub() {
		stub := stored.stub()
		return sealedRun{stored, stub.deadline}, stub.envelopeBytes
	}
	sealed.run = stored
	var item Item
	for r := wire.NewReader(stored.items()); r.Len() > 0; {
		readItem(&r, &item)
		sealed.deadline = Earliest(sealed.deadline, item.Deadline)
		envelopeBytes += EnvelopeBytes(&item.Message)
	}
	return sealed, envelopeBytes
}

func (s sealedRun) expiry() expiry {
	if s.deadline == 0 {
		return expiry{}
	}
	return expiry{deadline: s.deadline, number: s.firstNumber()}
}

func (s run) len() int {
	switch {
	case s.isStub():
		return s.stub().length
	case len(s) > 0 && s[0]&isShort != 0:
		return int(s[0] &^ isShort)
	default:
		return runItems
	}
}

// items leaves out the length of a short run.
func (s run) items() run {
	if len(s) > 0 && s[0]&isShort != 0 {
		return s[1:]
	}
	return s
}

func (s run) firstNumber() uint64 {
	if s.isStub() {
		return s.stub().first
	}
	r := wire.NewReader(s.items())
	r.Byte()
	return uint64(r.Int())
}

// firstDeadline is the earliest of the items that follow one, or 0.
func (s run) firstDeadline(item Item) (deadline command.Millis) {
	for r := wire.NewReader(s); r.Len() > 0; {
		readItem(&r, &item)
		deadline = Earliest(deadline, item.Deadline)
	}
	return deadline
}

func seal(items []Item) run { return sealAfter(&Item{}, items) }

func sealAfter(previous *Item, items []Item) run {
	var scratch [runItems * usualItemBytes]byte
	b := scratch[:0]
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
func (s run) open(dst []Item) []Item { return s.items().openAfter(Item{}, dst) }

func (s run) openAfter(item Item, dst []Item) []Item {
	for r := wire.NewReader(s); r.Len() > 0; {
		readItem(&r, &item)
		dst = append(dst, item)
	}
	return dst
}
