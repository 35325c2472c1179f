package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/warren-broker/warren/internal/store"
)

// A record's bbolt file has one key, in the bucket that raft-boltdb writes to.
var recordBucket, recordKey = []byte("conf"), []byte("identity")

// systemDisk is the operating system's Disk.
type systemDisk struct{ store.SystemFS }

// Lock locks the directory itself, which needs no file.
func (systemDisk) Lock(path string) (io.Closer, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("data folder %s is locked: another node is using it", path)
		}
		return nil, fmt.Errorf("lock data folder %s: %w", path, err)
	}
	return dir, nil
}

func (systemDisk) Find(path string) error {
	_, err := os.Stat(path)
	return err
}

func (systemDisk) RemoveAll(path string) error { return os.RemoveAll(path) }

func (systemDisk) CreatedAt(path string) int64 { return createdAt(path) }

type boltFile struct{ *raftboltdb.BoltStore }

func (f boltFile) Replace(record []byte) error { return f.Set(recordKey, record) }

func (systemDisk) OpenRecord(path string) (RecordFile, error) {
	db, err := raftboltdb.NewBoltStore(path)
	if err != nil {
		return nil, err
	}
	return boltFile{db}, nil
}

func (systemDisk) ReadRecord(path string) (record []byte, err error) {
	// bbolt maps the file, and panics or faults on one that is cut or overwritten.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := checkRootPages(file); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket(recordBucket); bucket != nil {
			record = bytes.Clone(bucket.Get(recordKey))
		}
		if len(record) == 0 || !isInUsedPage(tx, file, record) {
			return errors.New("the node's identity is missing")
		}
		return nil
	})
	return record, err
}

// isInUsedPage tells the record from its predecessors, which stay in free pages. A damaged
// count or offset can lead bbolt to one of those, whose checksum is good.
func isInUsedPage(tx *bbolt.Tx, file, record []byte) bool {
	size := tx.DB().Info().PageSize
	for id := range len(file) / size {
		page, _ := tx.Page(id) // nil past the last, and on an error
		if page == nil || page.Type != "leaf" {
			continue
		}
		at := bytes.Index(file[id*size:], record)
		if at >= 0 && at < size {
			return true
		}
	}
	return false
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
