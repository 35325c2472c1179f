package store

import (
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const (
	cacheSlots         = 1 << 14
	cacheOverheadBytes = 112 // a raft.Log
)

// tailCache holds the newest entries. Reading takes no lock; the rest needs Store.writeMu.
type tailCache struct {
	slots [cacheSlots]atomic.Pointer[raft.Log]

	oldest     uint64
	count      uint64
	bytes      int64
	limitBytes int64
}

func (c *tailCache) get(index uint64) *raft.Log {
	if log := c.slots[index%cacheSlots].Load(); log != nil && log.Index == index {
		return log
	}
	return nil
}

func cachedBytes(log *raft.Log) int64 {
	return int64(cacheOverheadBytes + cap(log.Data) + cap(log.Extensions))
}

func (c *tailCache) add(log raft.Log) {
	if log.Index != c.oldest+c.count {
		c.dropFrom(0)
		c.oldest = log.Index
	}
	size := cachedBytes(&log)
	for c.count == cacheSlots || c.count > 0 && c.bytes+size > c.limitBytes {
		c.drop(c.oldest)
		c.oldest++
	}
	c.slots[log.Index%cacheSlots].Store(&log)
	c.count++
	c.bytes += size
}

func (c *tailCache) dropFrom(index uint64) {
	for c.count > 0 && c.oldest+c.count > index {
		c.drop(c.oldest + c.count - 1)
	}
}

func (c *tailCache) drop(index uint64) {
	c.bytes -= cachedBytes(c.slots[index%cacheSlots].Swap(nil))
	c.count--
}
