package alarm

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Volume is the space of a file system.
type Volume struct{ TotalBytes, FreeBytes int64 }

// VolumeOf measures the volume that holds dir, or will once it is made.
func VolumeOf(dir string) (Volume, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return VolumeOf(parent)
	}
	if err != nil {
		return Volume{}, fmt.Errorf("measure the volume of %s: %w", dir, err)
	}
	return volumeFrom(&stat), nil
}

func volumeFrom(stat *unix.Statfs_t) Volume {
	unit := blockBytes(stat)
	return Volume{TotalBytes: int64(stat.Blocks * unit), FreeBytes: int64(stat.Bavail * unit)}
}

// DefaultFreeLimit leaves room for snapshots, for copying bodies forward and
// for acks, and most of even a small volume for messages.
func (v Volume) DefaultFreeLimit() int64 { return min(v.TotalBytes/4, 1<<30) }
