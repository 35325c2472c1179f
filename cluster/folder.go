package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"github.com/warren-broker/warren/internal/store"
	"github.com/warren-broker/warren/internal/store/waitlock"
)

const (
	votesName = "node.db"
	logName   = "log"

	// discardMarker is a file that makes the emptying of a data folder one step.
	discardMarker = "discarded"
)

// folder is a node's data folder.
type folder struct {
	disk  Disk
	dir   string
	lock  io.Closer
	fresh bool // it has no identity on disk
	votes RecordFile

	writing waitlock.Mutex
	self    atomic.Pointer[identity] // read without waiting for a slow disk
}

// inspectFolder locks the folder if it exists and reads its identity. It writes
// nothing, unless an earlier start has marked the folder to be emptied.
func inspectFolder(disk Disk, dir string) (*folder, error) {
	f := &folder{disk: disk, dir: dir, fresh: true}
	f.self.Store(&identity{Format: identityFormat, Node: rand.Text()[:16]})
	if err := f.takeLock(); errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	if err := f.finishDiscarding(); err != nil {
		_ = f.close()
		return nil, err
	}
	if err := f.disk.Find(f.votesPath()); errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	f.fresh = false
	if err := f.readIdentity(); err != nil {
		_ = f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) logDir() string    { return filepath.Join(f.dir, logName) }
func (f *folder) votesPath() string { return filepath.Join(f.dir, votesName) }

func (f *folder) takeLock() (err error) {
	f.lock, err = f.disk.Lock(f.dir)
	return err
}

func (f *folder) damaged(name string, cause any) error {
	return fmt.Errorf("data folder %s is damaged: %s: %v", f.dir, name, cause)
}

// create makes and locks the folder, if it was not there to inspect.
func (f *folder) create() error {
	if f.lock != nil {
		return nil
	}
	if err := f.disk.MakeDir(f.dir); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	if err := f.takeLock(); err != nil {
		return err
	}
	if err := f.disk.Find(f.votesPath()); err == nil {
		return fmt.Errorf("data folder %s was just taken by another node", f.dir)
	}
	return nil
}

func (f *folder) close() (err error) {
	if f.votes != nil {
		err = f.votes.Close()
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	return err
}

func (f *folder) markDiscarded() error {
	marker, err := f.disk.Create(filepath.Join(f.dir, discardMarker))
	if err != nil {
		return err
	}
	if err := marker.Close(); err != nil {
		return err
	}
	return f.disk.SyncDir(f.dir)
}

// finishDiscarding empties a locked folder that is marked for it.
func (f *folder) finishDiscarding() error {
	marker := filepath.Join(f.dir, discardMarker)
	if err := f.disk.Find(marker); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	for _, path := range []string{f.votesPath(), f.logDir(), marker} {
		if err := errors.Join(f.disk.RemoveAll(path), f.disk.SyncDir(f.dir)); err != nil {
			return fmt.Errorf("empty the data folder: %w", err)
		}
	}
	return nil
}

// refuseOrphanedLog comes before the store is opened, because that repairs it.
func (f *folder) refuseOrphanedLog() error {
	if !f.fresh {
		return nil
	}
	orphaned, err := store.HasData(f.disk, f.logDir())
	if orphaned {
		return f.damaged(votesName, "the file is missing")
	}
	return err
}
