package simulation

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const sectorBytes = 512

// disk is one host's storage. It knows what a power failure could lose.
type disk struct {
	mu       sync.Mutex
	dice     dice
	names    map[string]*inode // by path, as processes see them
	durable  map[string]*inode
	unsynced []dirChange

	usualSync, slowSync time.Duration // the longest that a sync takes
	trap                *trap
}

// dirChange is one step, which is durable once its directory is synced. A nil inode removes a name.
type dirChange struct {
	dir   string
	names map[string]*inode
}

func (c dirChange) applyTo(names map[string]*inode) {
	for path, node := range c.names {
		names[path] = node
		if node == nil {
			delete(names, path)
		}
	}
}

type inode struct {
	createdAt          int64
	data, synced       []byte
	dirtyFrom, dirtyTo int
}

// trap springs before one of the disk's coming steps.
type trap struct {
	step   string // the kind to count, or "" for all
	skip   int
	spring func(where string)
}

func newDisk(d dice) *disk {
	usual := oneOf(d, 300*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond, 40*time.Millisecond)
	return &disk{dice: d, names: map[string]*inode{}, durable: map[string]*inode{}, usualSync: usual}
}

func (d *disk) with(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *disk) syncTime() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	longest := max(d.usualSync, d.slowSync)
	return d.dice.between(longest/4, longest)
}

// takeTrap returns the trap if this step springs it.
func (d *disk) takeTrap(step string) *trap {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.trap
	if t == nil || t.step != "" && t.step != step {
		return nil
	}
	t.skip--
	if t.skip >= 0 {
		return nil
	}
	d.trap = nil
	return t
}

func (d *disk) changeDir(dir string, names map[string]*inode) {
	change := dirChange{dir, names}
	change.applyTo(d.names)
	d.unsynced = append(d.unsynced, change)
}

func (d *disk) syncDir(dir string) {
	d.unsynced = slices.DeleteFunc(d.unsynced, func(c dirChange) bool {
		if c.dir == dir {
			c.applyTo(d.durable)
		}
		return c.dir == dir
	})
}

// losePower keeps none, some or most of the unsynced sectors, sizes and directory
// changes, each regardless of the others.
func (d *disk) losePower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	share := oneOf(d.dice, 0, 0, 0.5, 0.9)
	survives := func() bool { return d.dice.Float64() < share }
	for _, change := range d.unsynced {
		if survives() {
			change.applyTo(d.durable)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(d.durable)) {
		d.durable[path].losePower(survives)
	}
	d.names, d.unsynced = maps.Clone(d.durable), nil
}

func (d *disk) wipe() {
	d.with(func() { d.names, d.durable, d.unsynced = map[string]*inode{}, map[string]*inode{}, nil })
}

func resized(data []byte, size int) []byte {
	return append(data, make([]byte, max(size-len(data), 0))...)[:size]
}

func (n *inode) markDirty(from, to int) {
	if n.dirtyFrom == n.dirtyTo {
		n.dirtyFrom, n.dirtyTo = from, to
	}
	n.dirtyFrom, n.dirtyTo = min(n.dirtyFrom, from), max(n.dirtyTo, to)
}

func (n *inode) write(p []byte, at int) {
	n.data = resized(n.data, max(len(n.data), at+len(p)))
	copy(n.data[at:], p)
	n.markDirty(at, at+len(p))
}

func (n *inode) truncate(size int) {
	n.markDirty(min(size, len(n.data)), max(size, len(n.data)))
	n.data = resized(n.data, size)
}

func (n *inode) sync() {
	size := len(n.data)
	n.synced = resized(n.synced, size)
	from, to := min(n.dirtyFrom, size), min(n.dirtyTo, size)
	copy(n.synced[from:to], n.data[from:to])
	n.dirtyFrom, n.dirtyTo = 0, 0
}

func (n *inode) losePower(survives func() bool) {
	if survives() {
		n.synced = resized(n.synced, len(n.data))
	}
	end := min(n.dirtyTo, len(n.synced), len(n.data))
	for at := n.dirtyFrom - n.dirtyFrom%sectorBytes; at < end; at += sectorBytes {
		if survives() {
			copy(n.synced[at:min(at+sectorBytes, end)], n.data[at:])
		}
	}
	n.data = append(n.data[:0], n.synced...)
	n.dirtyFrom, n.dirtyTo = 0, 0
}
