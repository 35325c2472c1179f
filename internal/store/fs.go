package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// FS is all that the store asks of a disk.
type FS interface {
	// MakeDir creates a directory and its parents, durably.
	MakeDir(dir string) error
	// Sizes lists the files of a directory with their sizes in bytes.
	Sizes(dir string) (map[string]int64, error)
	// Create opens an empty file for reading and writing, replacing any of that name.
	Create(path string) (File, error)
	Open(path string, writable bool) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	// SyncDir makes creations, renames and removals durable.
	SyncDir(dir string) error
}

// File is an open file. Close may race with ReadAt, which then succeeds or returns fs.ErrClosed.
type File interface {
	io.ReaderAt
	io.Closer
	// WriteAt writes the buffers one after another. It may change the outer slice.
	WriteAt(buffers [][]byte, offset int64) error
	Truncate(size int64) error
	// Sync makes the file's bytes and size durable.
	Sync() error
}

// SystemFS is the operating system's FS.
type SystemFS struct{}

// MakeDir implements FS.
func (o SystemFS) MakeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := o.MakeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

// Sizes implements FS.
func (SystemFS) Sizes(dir string) (map[string]int64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		sizes[entry.Name()] = info.Size()
	}
	return sizes, nil
}

// Create implements FS.
func (SystemFS) Create(path string) (File, error) {
	return openOSFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

// Open implements FS.
func (SystemFS) Open(path string, writable bool) (File, error) {
	if writable {
		return openOSFile(path, os.O_RDWR)
	}
	return openOSFile(path, os.O_RDONLY)
}

// Rename implements FS.
func (SystemFS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (SystemFS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements FS.
func (SystemFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type osFile struct{ *os.File }

func openOSFile(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}
