package queue

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/warren-broker/warren/internal/command"
)

// looseDeliveries is how many of a ledger's latest are not packed. Packing
// would double the machine's cost for a consumer that keeps up.
const looseDeliveries = command.DeliveryWindow

const everyTag = ^command.DeliveryTag(0)

// Ledger holds a channel's outstanding deliveries in the order of their tags.
// How it has packed them is no part of the state.
type Ledger[D Packable[D]] struct {
	blocks []Block[D] // the older ones
	latest loose[D]
	length int

	// One block at a time is unpacked, to be changed. Its place in blocks is then out of date.
	opened   loose[D]
	openedAt int
}

// Entry is a delivery in a Ledger. A pointer to it is valid until the next Add or Find.
type Entry[D any] struct {
	Tag      command.DeliveryTag
	Delivery D
	settled  bool
}

// loose is a sequence of entries. Settled ones leave gaps, which are closed before it grows.
type loose[D any] struct {
	entries []Entry[D]
	first   int // entries before it are gaps, and it is none
	length  int
}

func (l *loose[D]) live() []Entry[D] { return l.entries[l.first:] }

func (l *loose[D]) find(tag command.DeliveryTag) *Entry[D] {
	live := l.live()
	if len(live) == 0 {
		return nil
	}
	i := uint64(tag - live[0].Tag)
	if i >= uint64(len(live)) || live[i].Tag != tag {
		at, found := slices.BinarySearchFunc(live, tag, func(e Entry[D], t command.DeliveryTag) int { return cmp.Compare(e.Tag, t) })
		if !found {
			return nil
		}
		i = uint64(at)
	}
	if live[i].settled {
		return nil
	}
	return &live[i]
}

func (l *loose[D]) remove(e *Entry[D]) {
	*e = Entry[D]{Tag: e.Tag, settled: true}
	l.length--
	if l.length == 0 {
		l.entries, l.first = l.entries[:0], 0
		if cap(l.entries) > looseDeliveries {
			l.entries = nil
		}
		return
	}
	for l.entries[l.first].settled {
		l.first++
	}
}

func (l *loose[D]) closeGaps() {
	kept := 0
	for i := l.first; i < len(l.entries); i++ {
		if !l.entries[i].settled {
			l.entries[kept] = l.entries[i]
			kept++
		}
	}
	clear(l.entries[kept:])
	l.entries, l.first = l.entries[:kept], 0
}

// through lets the loop remove entries.
func (l *loose[D]) through(last command.DeliveryTag, yield func(*Entry[D]) bool) bool {
	for i := l.first; i < len(l.entries); i++ {
		if e := &l.entries[i]; e.Tag > last || !e.settled && !yield(e) {
			return false
		}
	}
	return true
}

// Len is the number of outstanding deliveries.
func (l *Ledger[D]) Len() int { return l.length }

// Add makes room for a delivery whose tag is above all the others.
func (l *Ledger[D]) Add(tag command.DeliveryTag) *D {
	latest := &l.latest
	if len(latest.entries) == cap(latest.entries) {
		l.makeRoom()
	}
	latest.entries = append(latest.entries, Entry[D]{Tag: tag})
	latest.length++
	l.length++
	return &latest.entries[len(latest.entries)-1].Delivery
}

// makeRoom closes the gaps, and packs the oldest, unless growing is cheaper.
func (l *Ledger[D]) makeRoom() {
	latest := &l.latest
	if latest.length > len(latest.entries)/2 && latest.length < looseDeliveries {
		return
	}
	latest.closeGaps()
	if latest.length < looseDeliveries {
		return
	}
	packed := 0
	for ; latest.length-packed >= looseDeliveries/2+runItems; packed += runItems {
		l.blocks = append(l.blocks, pack(latest.entries[packed:packed+runItems]))
	}
	latest.entries, latest.length = slices.Delete(latest.entries, 0, packed), latest.length-packed
}

func (l *Ledger[D]) isPacked(tag command.DeliveryTag) bool {
	return len(l.blocks) > 0 && tag <= l.blocks[len(l.blocks)-1].Last
}

// blockOf is the first block that ends at or after a tag.
func (l *Ledger[D]) blockOf(tag command.DeliveryTag) int {
	return sort.Search(len(l.blocks), func(i int) bool { return l.blocks[i].Last >= tag })
}

func (l *Ledger[D]) isOpen(block int) bool { return l.opened.length > 0 && l.openedAt == block }

func (l *Ledger[D]) open(block int) {
	if l.isOpen(block) {
		return
	}
	if l.opened.length > 0 {
		l.blocks[l.openedAt] = pack(l.opened.live())
	}
	entries := Unpack(l.blocks[block], l.opened.entries[:0])
	l.opened, l.openedAt = loose[D]{entries: entries, length: len(entries)}, block
}

// Find returns the outstanding delivery with a tag, or nil.
func (l *Ledger[D]) Find(tag command.DeliveryTag) *Entry[D] {
	if !l.isPacked(tag) {
		return l.latest.find(tag)
	}
	l.open(l.blockOf(tag))
	return l.opened.find(tag)
}

// Remove settles an entry.
func (l *Ledger[D]) Remove(e *Entry[D]) {
	l.length--
	if !l.isPacked(e.Tag) {
		l.latest.remove(e)
		return
	}
	l.opened.remove(e)
	switch {
	case l.opened.length > 0:
	case len(l.blocks) == 1:
		l.blocks, l.opened = nil, loose[D]{}
	case l.openedAt == 0:
		l.blocks[0], l.blocks = Block[D]{}, l.blocks[1:]
	default:
		l.blocks = slices.Delete(l.blocks, l.openedAt, l.openedAt+1)
	}
}

// Through yields the outstanding deliveries up to a tag. The loop may change
// or Remove them, but not Add or Find.
func (l *Ledger[D]) Through(last command.DeliveryTag) iter.Seq[*Entry[D]] {
	return func(yield func(*Entry[D]) bool) {
		for next := command.DeliveryTag(0); l.isPacked(next); {
			block := l.blockOf(next)
			next = l.blocks[block].Last + 1
			l.open(block)
			if !l.opened.through(last, yield) {
				return
			}
		}
		l.latest.through(last, yield)
	}
}

// All yields every outstanding delivery, to be read only.
func (l *Ledger[D]) All() iter.Seq[*Entry[D]] {
	return func(yield func(*Entry[D]) bool) {
		var unpacked loose[D]
		for i := range l.blocks {
			entries := &l.opened
			if !l.isOpen(i) {
				unpacked.entries, entries = Unpack(l.blocks[i], unpacked.entries[:0]), &unpacked
			}
			if !entries.through(everyTag, yield) {
				return
			}
		}
		l.latest.through(everyTag, yield)
	}
}

// Freeze returns a copy that another goroutine may read, with each shape converted.
func Freeze[D Packable[D], E Packable[E]](l *Ledger[D], convert func(shape D) E) (frozen Ledger[E]) {
	keep := func(b Block[D]) {
		shapes := make([]E, len(b.Shapes))
		for i, shape := range b.Shapes {
			shapes[i] = convert(shape)
		}
		frozen.blocks = append(frozen.blocks, Block[E]{b.Last, shapes, b.Data})
	}
	for i, b := range l.blocks {
		if l.isOpen(i) {
			b = pack(l.opened.live())
		}
		keep(b)
	}
	for entries := range slices.Chunk(l.latest.live(), runItems) {
		keep(pack(entries))
	}
	frozen.length = l.length
	return frozen
}

// BlockCount is how many Blocks yields.
func (l *Ledger[D]) BlockCount() int { return (l.length + runItems - 1) / runItems }

// Blocks packs the deliveries anew, so that equal ledgers give equal blocks.
func (l *Ledger[D]) Blocks() iter.Seq[Block[D]] {
	return func(yield func(Block[D]) bool) {
		var entries []Entry[D]
		left := l.length
		for e := range l.All() {
			entries = append(entries, *e)
			left--
			if len(entries) < runItems && left > 0 {
				continue
			}
			if !yield(pack(entries)) {
				return
			}
			entries = entries[:0]
		}
	}
}

// Shapes yields that of each delivery, some of them more than once. It unpacks nothing.
func (l *Ledger[D]) Shapes() iter.Seq[D] {
	return func(yield func(D) bool) {
		for i, b := range l.blocks {
			for _, shape := range b.Shapes {
				if !l.isOpen(i) && !yield(shape) {
					return
				}
			}
		}
		each := func(e *Entry[D]) bool {
			shape, _, _ := e.Delivery.Split()
			return yield(shape)
		}
		if l.opened.through(everyTag, each) {
			l.latest.through(everyTag, each)
		}
	}
}
