package simulation

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/store"
)

// diskSteps are the kinds of step between which a process can die.
var diskSteps = []string{"create", "write", "truncate", "sync", "rename", "remove", "syncdir", "record"}

// diskAccess is one process's cluster.Disk. Once that is dead, nothing that it does reaches the disk.
type diskAccess struct {
	*disk
	dead func() bool
}

func (a diskAccess) use(do func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dead() {
		return syscall.EIO
	}
	return do()
}

func (a diskAccess) step(kind, name string, do func() error) error {
	if a.dead() {
		return syscall.EIO
	}
	if t := a.takeTrap(kind); t != nil {
		t.spring(kind + " " + name)
	}
	return a.use(do)
}

// slowStep takes effect at the end of its time.
func (a diskAccess) slowStep(kind, name string, do func()) error {
	time.Sleep(a.syncTime())
	return a.step(kind, name, func() error {
		do()
		return nil
	})
}

func (a diskAccess) withInode(name string, do func(*inode)) error {
	err := a.use(func() error {
		if a.names[name] == nil {
			return fs.ErrNotExist
		}
		do(a.names[name])
		return nil
	})
	if err != nil {
		return &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return nil
}

func (a diskAccess) Find(name string) error { return a.withInode(name, func(*inode) {}) }

// Lock has nothing to exclude: a host runs one live process at a time.
func (a diskAccess) Lock(dir string) (io.Closer, error) {
	if err := a.Find(dir); err != nil {
		return nil, err
	}
	return io.NopCloser(nil), nil
}

func (a diskAccess) CreatedAt(name string) (at int64) {
	_ = a.withInode(name, func(n *inode) { at = n.createdAt })
	return at
}

func (a diskAccess) MakeDir(dir string) error {
	return a.step("create", dir, func() error {
		if a.names[dir] == nil {
			a.changeDir(path.Dir(dir), map[string]*inode{dir: {}})
			a.syncDir(path.Dir(dir))
		}
		return nil
	})
}

func (a diskAccess) Sizes(dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, a.withInode(dir, func(*inode) {
		for name, node := range a.names {
			if path.Dir(name) == dir {
				sizes[path.Base(name)] = int64(len(node.data))
			}
		}
	})
}

func (a diskAccess) Create(name string) (store.File, error) {
	node := &inode{createdAt: time.Now().UnixNano()}
	err := a.step("create", name, func() error {
		a.changeDir(path.Dir(name), map[string]*inode{name: node})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &file{access: a, name: name, node: node}, nil
}

func (a diskAccess) Open(name string, _ bool) (store.File, error) {
	f := &file{access: a, name: name}
	if err := a.withInode(name, func(n *inode) { f.node = n }); err != nil {
		return nil, err
	}
	return f, nil
}

func (a diskAccess) Rename(from, to string) error {
	return a.step("rename", to, func() error {
		if a.names[from] == nil {
			return fs.ErrNotExist
		}
		a.changeDir(path.Dir(to), map[string]*inode{from: nil, to: a.names[from]})
		return nil
	})
}

func (a diskAccess) Remove(name string) error {
	return a.step("remove", name, func() error {
		if a.names[name] == nil {
			return fs.ErrNotExist
		}
		a.changeDir(path.Dir(name), map[string]*inode{name: nil})
		return nil
	})
}

func (a diskAccess) RemoveAll(name string) error {
	return a.step("remove", name, func() error {
		a.syncDir(name) // so that no file outlasts its directory
		removed := map[string]*inode{name: nil}
		for other := range a.names {
			if strings.HasPrefix(other, name+"/") {
				removed[other] = nil
			}
		}
		a.changeDir(path.Dir(name), removed)
		return nil
	})
}

func (a diskAccess) SyncDir(dir string) error {
	return a.slowStep("syncdir", dir, func() { a.syncDir(dir) })
}

func (a diskAccess) ReadRecord(name string) (record []byte, err error) {
	err = a.withInode(name, func(n *inode) { record = bytes.Clone(n.data) })
	return record, err
}

func (a diskAccess) OpenRecord(name string) (cluster.RecordFile, error) {
	f, err := a.Open(name, true)
	if err != nil {
		f, err = a.Create(name)
	}
	if err != nil {
		return nil, err
	}
	return f.(*file), nil
}

type file struct {
	access diskAccess
	name   string
	node   *inode
	closed atomic.Bool
}

func (f *file) Close() error {
	f.closed.Store(true)
	return nil
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.access.use(func() error {
		if f.closed.Load() {
			return fs.ErrClosed
		}
		n = copy(p, f.node.data[min(int(offset), len(f.node.data)):])
		if n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *file) change(kind string, do func()) error {
	return f.access.step(kind, f.name, func() error {
		if f.closed.Load() {
			return fs.ErrClosed
		}
		do()
		return nil
	})
}

func (f *file) WriteAt(buffers [][]byte, offset int64) error {
	return f.change("write", func() {
		for _, p := range buffers {
			f.node.write(p, int(offset))
			offset += int64(len(p))
		}
	})
}

func (f *file) Truncate(size int64) error {
	return f.change("truncate", func() { f.node.truncate(int(size)) })
}

func (f *file) Sync() error { return f.access.slowStep("sync", f.name, f.node.sync) }

// Replace has a second step, so that a process can die with the record stored and not know it.
func (f *file) Replace(record []byte) error {
	err := f.access.slowStep("record", f.name, func() { f.node.data, f.node.synced = slices.Clone(record), slices.Clone(record) })
	if err != nil {
		return err
	}
	return f.change("record", func() {})
}
