package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/warren-broker/warren/internal/store"
)

const (
	votesName = "node.db"
	logName   = "log"

	// discardMarker is a file that makes the emptying of a data folder one step.
	discardMarker = "discarded"
)

// folder is a node's data folder.
type folder struct {
	dir   string
	lock  *os.File
	fresh bool // it has no identity on disk
	votes *raftboltdb.BoltStore

	writing sync.Mutex
	self    atomic.Pointer[identity] // read without waiting for a slow disk
}

// inspectFolder locks the folder if it exists and reads its identity. It writes
// nothing, unless an earlier start has marked the folder to be emptied.
func inspectFolder(dir string) (*folder, error) {
	f := &folder{dir: dir, fresh: true}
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
	if _, err := os.Stat(f.votesPath()); errors.Is(err, fs.ErrNotExist) {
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

// takeLock locks the directory itself, which needs no file.
func (f *folder) takeLock() error {
	dir, err := os.Open(f.dir)
	if err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("data folder %s is locked: another node is using it", f.dir)
		}
		return fmt.Errorf("lock data folder %s: %w", f.dir, err)
	}
	f.lock = dir
	return nil
}

func (f *folder) damaged(name string, cause any) error {
	return fmt.Errorf("data folder %s is damaged: %s: %v", f.dir, name, cause)
}

// create makes and locks the folder, if it was not there to inspect.
func (f *folder) create() error {
	if f.lock != nil {
		return nil
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	if err := f.takeLock(); err != nil {
		return err
	}
	if _, err := os.Stat(f.votesPath()); err == nil {
		return fmt.Errorf("data folder %s was just taken by another node", f.dir)
	}
	parent, err := os.Open(filepath.Dir(filepath.Clean(f.dir)))
	if err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	return errors.Join(parent.Sync(), parent.Close())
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
	if err := os.WriteFile(filepath.Join(f.dir, discardMarker), nil, 0o600); err != nil {
		return err
	}
	return f.lock.Sync()
}

// finishDiscarding empties a locked folder that is marked for it.
func (f *folder) finishDiscarding() error {
	marker := filepath.Join(f.dir, discardMarker)
	if _, err := os.Stat(marker); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	for _, path := range []string{f.votesPath(), f.logDir(), marker} {
		if err := errors.Join(os.RemoveAll(path), f.lock.Sync()); err != nil {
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
	orphaned, err := store.HasData(f.logDir())
	if orphaned {
		return f.damaged(votesName, "the file is missing")
	}
	return err
}
