package alarm

import "golang.org/x/sys/unix"

// blockBytes is the unit of the block counts. Bsize is only the best size for a
// transfer, and hundreds of times larger on virtiofs and some network volumes.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Frsize) }
