package queue

import (
	"hash/maphash"

	"github.com/warren-broker/warren/internal/command"
)

// Growing one shard of a large window is short enough to do within an entry.
const keyTableShards = 64

// slotSeed keeps publishers from choosing keys that collide. It decides only where a key lies, never an answer.
var slotSeed = maphash.MakeSeed()

// keyTable finds when a key was last seen. A full window removes a key for each that it adds, which
// litters Go's map with tombstones. These tables probe linearly and close the gaps instead.
type keyTable [keyTableShards]keyShard

type keyShard struct {
	slots []seenKey // a power of two of them; the zero Key marks a free one
	used  int
}

func slotHash(key Key) uint64 { return maphash.Comparable(slotSeed, key) }

func (s *keyTable) find(key Key) (at command.Millis, found bool) {
	hash := slotHash(key)
	t := &s[hash%keyTableShards]
	if t.used == 0 {
		return 0, false
	}
	slot := &t.slots[t.probe(key, hash)]
	return slot.at, slot.key != Key{}
}

func (s *keyTable) put(seen seenKey) {
	hash := slotHash(seen.key)
	t := &s[hash%keyTableShards]
	if t.used >= len(t.slots)*3/4 {
		t.grow()
	}
	slot := &t.slots[t.probe(seen.key, hash)]
	if slot.key == (Key{}) {
		t.used++
	}
	*slot = seen
}

// remove leaves a key alone if it has been seen again since.
func (s *keyTable) remove(seen seenKey) {
	hash := slotHash(seen.key)
	t := &s[hash%keyTableShards]
	gap := t.probe(seen.key, hash)
	if t.slots[gap] != seen {
		return
	}
	mask := len(t.slots) - 1
	for i := (gap + 1) & mask; t.slots[i].key != (Key{}); i = (i + 1) & mask {
		if pushedBy := (i - t.home(slotHash(t.slots[i].key))) & mask; pushedBy >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = seenKey{}
	t.used--
}

func (t *keyShard) home(hash uint64) int {
	return int(hash / keyTableShards & uint64(len(t.slots)-1))
}

// probe returns the key's slot, or the free one that it would take.
func (t *keyShard) probe(key Key, hash uint64) int {
	i := t.home(hash)
	for t.slots[i].key != key && t.slots[i].key != (Key{}) {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

func (t *keyShard) grow() {
	old := t.slots
	t.slots = make([]seenKey, max(2*len(old), 2))
	for _, seen := range old {
		if seen.key != (Key{}) {
			t.slots[t.probe(seen.key, slotHash(seen.key))] = seen
		}
	}
}
