package store

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
)

// memFS is a disk with one directory, which knows what a power failure could lose.
type memFS struct {
	// before runs ahead of every change, and can fail it. Set it while the disk is idle.
	before func(op, name string) error

	mu         sync.Mutex
	names      map[string]*inode
	durable    map[string]*inode
	dirChanges []map[string]*inode // since the last SyncDir; nil removes a name
	counts     diskCounts
}

type diskCounts struct{ reads, readBytes, writtenBytes, syncs, openFiles int }

type inode struct {
	data, synced []byte
	neverSynced  map[int]bool // positions that a failed sync gave up on, until they are written again
}

func newMemFS() *memFS { return &memFS{names: map[string]*inode{}, durable: map[string]*inode{}} }

func memFSWith(files map[string][]byte) *memFS {
	m := newMemFS()
	for name, data := range files {
		m.names[name] = &inode{data: bytes.Clone(data), synced: bytes.Clone(data)}
	}
	m.durable = maps.Clone(m.names)
	return m
}

func (m *memFS) files() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	files := map[string][]byte{}
	for name, node := range m.names {
		files[name] = bytes.Clone(node.data)
	}
	return files
}

func (m *memFS) count() diskCounts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}

// afterKill returns the disk as a killed process leaves it: all there, but not all durable.
func (m *memFS) afterKill() *memFS {
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := map[*inode]*inode{nil: nil}
	copyNames := func(names map[string]*inode) map[string]*inode {
		result := map[string]*inode{}
		for name, node := range names {
			if _, ok := copies[node]; !ok {
				copies[node] = &inode{data: bytes.Clone(node.data), synced: node.synced, neverSynced: maps.Clone(node.neverSynced)}
			}
			result[name] = copies[node]
		}
		return result
	}
	image := &memFS{names: copyNames(m.names), durable: copyNames(m.durable)}
	for _, change := range m.dirChanges {
		image.dirChanges = append(image.dirChanges, copyNames(change))
	}
	return image
}

// dropDirtyPages does what Linux does when a sync fails: unsynced bytes stay readable, but count as written.
func (m *memFS) dropDirtyPages() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, node := range m.names {
		node.neverSynced = map[int]bool{}
		for at := range min(len(node.data), len(node.synced)) {
			if node.data[at] != node.synced[at] {
				node.neverSynced[at] = true
			}
		}
	}
}

// afterPowerLoss returns a disk on which each unsynced sector, size and directory change has
// survived with the given probability, regardless of the others.
func (m *memFS) afterPowerLoss(random *rand.Rand, survival float64) *memFS {
	const sectorBytes = 128
	m.mu.Lock()
	defer m.mu.Unlock()
	names := maps.Clone(m.durable)
	for _, change := range m.dirChanges {
		if random.Float64() < survival {
			applyDirChange(names, change)
		}
	}
	files := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		node := names[name]
		size := len(node.synced)
		if random.Float64() < survival {
			size = len(node.data)
		} else if survival > 0 && len(node.data) > size {
			size += random.IntN(len(node.data) - size)
		}
		data := make([]byte, size)
		copy(data, node.synced)
		for at := 0; at < min(size, len(node.data)); at += sectorBytes {
			if random.Float64() < survival {
				copy(data[at:min(at+sectorBytes, size)], node.data[at:])
			}
		}
		files[name] = data
	}
	return memFSWith(files)
}

func applyDirChange(names, change map[string]*inode) {
	for name, node := range change {
		names[name] = node
		if node == nil {
			delete(names, name)
		}
	}
}

func (m *memFS) change(op, path string, apply func()) error {
	if m.before != nil {
		if err := m.before(op, filepath.Base(path)); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	apply()
	return nil
}

func (m *memFS) changeDir(change map[string]*inode) {
	applyDirChange(m.names, change)
	m.dirChanges = append(m.dirChanges, change)
}

func (m *memFS) MakeDir(string) error { return nil }

func (m *memFS) Sizes(string) (map[string]int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := map[string]int64{}
	for name, node := range m.names {
		sizes[name] = int64(len(node.data))
	}
	return sizes, nil
}

func (m *memFS) Create(path string) (File, error) {
	err := m.change("create", path, func() { m.changeDir(map[string]*inode{filepath.Base(path): {}}) })
	if err != nil {
		return nil, err
	}
	return m.Open(path, true)
}

func (m *memFS) Open(path string, _ bool) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.names[filepath.Base(path)]
	if node == nil {
		return nil, fs.ErrNotExist
	}
	m.counts.openFiles++
	return &memFile{disk: m, node: node, path: path}, nil
}

func (m *memFS) Rename(from, to string) error {
	from, to = filepath.Base(from), filepath.Base(to)
	return m.change("rename", to, func() { m.changeDir(map[string]*inode{from: nil, to: m.names[from]}) })
}

func (m *memFS) Remove(path string) error {
	return m.change("remove", path, func() { m.changeDir(map[string]*inode{filepath.Base(path): nil}) })
}

func (m *memFS) SyncDir(dir string) error {
	return m.change("syncdir", dir, func() { m.durable, m.dirChanges = maps.Clone(m.names), nil })
}

type memFile struct {
	disk   *memFS
	node   *inode
	path   string
	closed bool
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return 0, fs.ErrClosed
	}
	n := copy(p, f.node.data[min(int(offset), len(f.node.data)):])
	f.disk.counts.reads++
	f.disk.counts.readBytes += n
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (n *inode) grow(size int) { n.data = append(n.data, make([]byte, max(size-len(n.data), 0))...) }

func (f *memFile) change(op string, apply func()) error {
	var closed bool
	err := f.disk.change(op, f.path, func() {
		closed = f.closed
		if !closed {
			apply()
		}
	})
	if closed {
		return fs.ErrClosed
	}
	return err
}

func (f *memFile) WriteAt(buffers [][]byte, offset int64) error {
	return f.change("write", func() {
		p := bytes.Join(buffers, nil)
		f.node.grow(int(offset) + len(p))
		f.disk.counts.writtenBytes += copy(f.node.data[offset:], p)
		maps.DeleteFunc(f.node.neverSynced, func(at int, _ bool) bool { return at >= int(offset) && at < int(offset)+len(p) })
	})
}

func (f *memFile) Truncate(size int64) error {
	return f.change("truncate", func() {
		f.node.grow(int(size))
		f.node.data = f.node.data[:size]
	})
}

func (f *memFile) Sync() error {
	return f.change("sync", func() {
		synced := bytes.Clone(f.node.data)
		for at := range f.node.neverSynced {
			if at < min(len(synced), len(f.node.synced)) {
				synced[at] = f.node.synced[at]
			}
		}
		f.node.synced = synced
		f.disk.counts.syncs++
	})
}

func (f *memFile) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if !f.closed {
		f.closed = true
		f.disk.counts.openFiles--
	}
	return nil
}
