package cluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"syscall"

	"github.com/warren-broker/warren/internal/command"
)

const identityFormat = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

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

func (i *identity) save(file RecordFile) error {
	record, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return file.Replace(binary.LittleEndian.AppendUint32(record, crc32.Checksum(record, castagnoli)))
}

func (i *identity) decode(record []byte) error {
	end := len(record) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(record[end:]) != crc32.Checksum(record[:end], castagnoli) {
		return errors.New("the node's identity fails its checksum")
	}
	return json.Unmarshal(record[:end], i)
}

func (f *folder) readIdentity() error {
	record, err := f.disk.ReadRecord(f.votesPath())
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Errorf("data folder: %w", err)
	}
	if err != nil {
		return f.damaged(votesName, err)
	}
	var self identity
	if err := self.decode(record); err != nil {
		return f.damaged(votesName, err)
	}
	if self.Format != identityFormat {
		return fmt.Errorf("data folder %s has format %d, but this build reads format %d", f.dir, self.Format, identityFormat)
	}
	if self.MachineVersion > command.MachineVersion {
		return tooOld("data folder "+f.dir, self.MachineVersion, command.MachineVersion)
	}
	// A member that had lost its log but kept its id could vote confirmed messages away.
	if files, err := f.disk.Sizes(f.logDir()); len(files) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return f.damaged(logName, "the log is missing")
	}
	f.self.Store(&self)
	return nil
}

// open makes the identity writable. It begins a new file if there is room, since
// reading the old one has not verified the pages that a write would rely on.
func (f *folder) open() error {
	err := f.writeAnew(f.identity())
	if err == nil || !f.fresh && errors.Is(err, syscall.ENOSPC) {
		f.votes, err = f.disk.OpenRecord(f.votesPath())
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", f.votesPath(), err)
	}
	return nil
}

// writeAnew renames a whole file into place, so that a crash leaves no short one.
func (f *folder) writeAnew(self identity) error {
	temporary := f.votesPath() + ".new"
	if err := f.disk.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := f.disk.OpenRecord(temporary)
	if err != nil {
		return err
	}
	if err := errors.Join(self.save(file), file.Close()); err != nil {
		return err
	}
	if err := f.disk.Rename(temporary, f.votesPath()); err != nil {
		return err
	}
	return f.disk.SyncDir(f.dir)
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
