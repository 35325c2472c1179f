package cluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/warren-broker/warren/internal/command"
)

const identityFormat = 1

var (
	identityKey = []byte("identity")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// identity is what a node remembers of itself. It is one record with a checksum,
// because bbolt has none for its data.
type identity struct {
	Format  int
	Node    string
	Cluster string   // empty until the node is admitted
	Plan    *plan    // the founding that it has promised to, or has taken part in
	Secret  string   // a fingerprint of the secret under which it last served
	Peers   []string // the other members' last gossip addresses

	Term, VoteTerm uint64
	VotedFor       string

	MachineVersion uint32 // the newest that it has seen in force
	DivergedAt     uint64 // the entry at which its state differed from the majority's
}

func (i *identity) save(db *raftboltdb.BoltStore) error {
	record, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return db.Set(identityKey, binary.LittleEndian.AppendUint32(record, crc32.Checksum(record, castagnoli)))
}

func (i *identity) load(db *raftboltdb.BoltStore) error {
	record, err := db.Get(identityKey)
	if err != nil {
		return fmt.Errorf("the node's identity: %w", err)
	}
	end := len(record) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(record[end:]) != crc32.Checksum(record[:end], castagnoli) {
		return errors.New("the node's identity fails its checksum")
	}
	return json.Unmarshal(record[:end], i)
}

func (f *folder) readIdentity() (err error) {
	// bbolt maps the file, and panics or faults on one that is cut or overwritten.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = f.damaged(votesName, cause)
		}
	}()
	file, err := os.ReadFile(f.votesPath())
	if err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	if err := checkRootPages(file); err != nil {
		return f.damaged(votesName, err)
	}
	db, err := raftboltdb.New(raftboltdb.Options{Path: f.votesPath(), BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if err != nil {
		return f.damaged(votesName, err)
	}
	defer db.Close()
	var self identity
	if err := self.load(db); err != nil {
		return f.damaged(votesName, err)
	}
	if self.Format != identityFormat {
		return fmt.Errorf("data folder %s has format %d, but this build reads format %d", f.dir, self.Format, identityFormat)
	}
	if self.MachineVersion > command.MachineVersion {
		return tooOld("data folder "+f.dir, self.MachineVersion, command.MachineVersion)
	}
	// A member that had lost its log but kept its id could vote confirmed messages away.
	if files, err := os.ReadDir(f.logDir()); len(files) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return f.damaged(logName, "the log is missing")
	}
	f.self.Store(&self)
	return nil
}

// checkRootPages verifies both of bbolt's meta pages. bbolt takes a bad one for a torn write
// and goes back to the other, which may forget a vote. The record lies within one disk
// sector, so no write tears it.
func checkRootPages(file []byte) error {
	// The record's place in its page, and those of two fields in the record.
	const recordAt, pageSizeAt, checksumAt, recordBytes = 16, 8, 56, 64
	start := recordAt
	for page := range 2 {
		if len(file) < start+recordBytes {
			return errors.New("the file is cut short")
		}
		record := file[start:]
		sum := fnv.New64a()
		sum.Write(record[:checksumAt])
		if sum.Sum64() != binary.NativeEndian.Uint64(record[checksumAt:]) {
			return fmt.Errorf("root page %d fails its checksum", page)
		}
		start += int(binary.NativeEndian.Uint32(record[pageSizeAt:]))
	}
	return nil
}

// open makes the identity writable. It begins a new file if there is room, since
// reading the old one has not verified the pages that a write would rely on.
func (f *folder) open() error {
	err := f.writeAnew(f.identity())
	if err == nil || !f.fresh && errors.Is(err, syscall.ENOSPC) {
		f.votes, err = raftboltdb.NewBoltStore(f.votesPath())
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", f.votesPath(), err)
	}
	return nil
}

// writeAnew renames a whole file into place, so that a crash leaves no short one.
func (f *folder) writeAnew(self identity) error {
	temporary := f.votesPath() + ".new"
	if err := os.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := raftboltdb.NewBoltStore(temporary)
	if err != nil {
		return err
	}
	if err := errors.Join(self.save(db), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, f.votesPath()); err != nil {
		return err
	}
	return f.lock.Sync()
}

func (f *folder) identity() identity { return *f.self.Load() }

// update changes the identity durably.
func (f *folder) update(change func(*identity)) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	next := f.identity()
	change(&next)
	if err := next.save(f.votes); err != nil {
		return fmt.Errorf("write %s: %w", f.votesPath(), err)
	}
	f.self.Store(&next)
	return nil
}
