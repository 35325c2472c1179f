//go:build !linux

package alarm

import "golang.org/x/sys/unix"

// blockBytes is the unit of the block counts, which on macOS and the BSDs is Bsize.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Bsize) }
