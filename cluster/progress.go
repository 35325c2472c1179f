package cluster

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/warren-broker/warren/internal/store"
)

const (
	progressName = "progress"

	// progressBytes has room for maxMembers. The file never changes size, so writing it needs no space.
	progressBytes = 2048
)

// progress is what a node knows of how far it and the other members have come. It has a file
// of its own, which earlier builds ignore. It may lag behind the truth, but is never ahead.
type progress struct {
	Node, Cluster string
	Created       int64 // when the file was made, in Unix nanoseconds, or 0 if the file system cannot tell

	CommitIndex, CommitTerm uint64
	Applied                 map[string]uint64 // by member id

	// Doubt says why the folder may be an older copy, until the node has caught up.
	Doubt string
}

func (f *folder) progressPath() string { return filepath.Join(f.dir, progressName) }

// readProgress gives an empty record for a folder that has none of its own.
func (f *folder) readProgress() progress {
	self := f.identity()
	p := progress{Node: self.Node, Cluster: self.Cluster, Applied: map[string]uint64{}}
	file, err := f.readFile(f.progressPath())
	if errors.Is(err, fs.ErrNotExist) {
		return p
	}
	var stored progress
	switch {
	case err != nil || !stored.decode(file):
		p.Doubt = "its progress file is damaged"
	case stored.Node == p.Node && stored.Cluster == p.Cluster:
		p = stored
		// No tool can give a copy its original's time of creation.
		if created := f.disk.CreatedAt(f.progressPath()); created != p.Created && created != 0 && p.Created != 0 {
			p.Doubt = "its data folder is a copy"
		}
	}
	return p
}

func (f *folder) readFile(path string) ([]byte, error) {
	file, err := f.disk.Open(path, false)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
}

// createProgress makes a new file at each start, so that a copy shows even if it is written over the old files.
func (f *folder) createProgress(p *progress) (store.File, error) {
	temporary := f.progressPath() + ".new"
	if err := f.disk.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := f.disk.Create(temporary)
	if err != nil {
		return nil, err
	}
	p.Created = f.disk.CreatedAt(temporary)
	err = file.WriteAt([][]byte{p.encode()}, 0)
	err = cmp.Or(err, file.Sync())
	if err == nil {
		err = cmp.Or(f.disk.Rename(temporary, f.progressPath()), f.disk.SyncDir(f.dir))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// encode puts the checksum first, which keeps all that changes within one disk sector for five members.
func (p *progress) encode() []byte {
	record, _ := json.Marshal(p) // plain fields always encode
	file := binary.LittleEndian.AppendUint32(nil, crc32.Checksum(record, castagnoli))
	file = append(file, record...)
	return append(file, make([]byte, max(progressBytes-len(file), 0))...)
}

func (p *progress) decode(file []byte) (ok bool) {
	if len(file) < crc32.Size {
		return false
	}
	record := bytes.TrimRight(file[crc32.Size:], "\x00")
	return binary.LittleEndian.Uint32(file) == crc32.Checksum(record, castagnoli) && json.Unmarshal(record, p) == nil
}
