package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/warren-broker/warren/internal/command"
)

const (
	identityFormat = 1
	votesName      = "node.db"
	logName        = "log"
)

var (
	identityKey = []byte("identity")
	termKey     = []byte("CurrentTerm") // raft's own
)

// identity is what a node remembers of itself, beside raft's term and vote.
type identity struct {
	Format  int
	Node    string
	Cluster string   // empty until the node is admitted
	Plan    *plan    // the founding that it has promised to, or has taken part in
	Secret  string   // a fingerprint of the secret under which it last served
	Peers   []string // the other members' last gossip addresses

	MachineVersion uint32 // the newest that it has seen in force
	DivergedAt     uint64 // the entry at which its state differed from the majority's
}

// folder is a node's data folder.
type folder struct {
	dir   string
	lock  *os.File
	fresh bool // it has no identity on disk
	votes *raftboltdb.BoltStore

	mu   sync.Mutex
	self identity
}

// inspectFolder locks the folder if it exists and reads its identity. It writes
// nothing, unless an earlier start has marked the folder to be emptied.
func inspectFolder(dir string) (*folder, error) {
	f := &folder{dir: dir, fresh: true, self: identity{Format: identityFormat, Node: rand.Text()[:16]}}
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

func (f *folder) readIdentity() (err error) {
	// bbolt maps the file, and panics or faults on one that is cut or overwritten.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = f.damaged(votesName, cause)
		}
	}()
	if info, err := os.Stat(f.votesPath()); err == nil && info.Size() == 0 {
		return f.damaged(votesName, "the file is empty")
	}
	db, err := raftboltdb.New(raftboltdb.Options{Path: f.votesPath(), BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("data folder: %w", err)
	} else if err != nil {
		return f.damaged(votesName, err)
	}
	defer db.Close()
	f.self = identity{}
	stored, err := db.Get(identityKey)
	if err == nil {
		err = json.Unmarshal(stored, &f.self)
	}
	if err != nil {
		return f.damaged(votesName, err)
	}
	if f.self.Format != identityFormat {
		return fmt.Errorf("data folder %s has format %d, but this build reads format %d", f.dir, f.self.Format, identityFormat)
	}
	if f.self.MachineVersion > command.MachineVersion {
		return tooOld("data folder "+f.dir, f.self.MachineVersion, command.MachineVersion)
	}
	// A member that had lost its log but kept its id could vote confirmed messages away.
	if files, err := os.ReadDir(f.logDir()); len(files) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return f.damaged(logName, "the log is missing")
	}
	return nil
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

// open makes the identity and the votes writable.
func (f *folder) open() error {
	var err error
	if f.fresh {
		err = f.writeFirstIdentity(0)
	}
	if err == nil {
		f.votes, err = raftboltdb.NewBoltStore(f.votesPath())
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", f.votesPath(), err)
	}
	return nil
}

// writeFirstIdentity renames a whole file into place, so that a crash leaves no short one.
func (f *folder) writeFirstIdentity(term uint64) error {
	temporary := f.votesPath() + ".new"
	if err := os.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := raftboltdb.NewBoltStore(temporary)
	if err != nil {
		return err
	}
	if err := errors.Join(writeIdentity(db, f.identity()), db.SetUint64(termKey, term), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, f.votesPath()); err != nil {
		return err
	}
	return f.lock.Sync()
}

func writeIdentity(db *raftboltdb.BoltStore, self identity) error {
	encoded, err := json.Marshal(self)
	if err != nil {
		return err
	}
	return db.Set(identityKey, encoded)
}

func (f *folder) identity() identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.self
}

// update changes the identity durably.
func (f *folder) update(change func(*identity)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f.self
	change(&next)
	if err := writeIdentity(f.votes, next); err != nil {
		return fmt.Errorf("write %s: %w", f.votesPath(), err)
	}
	f.self = next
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
