package alarm

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestBlocksAreCountedInTheFragmentSize(t *testing.T) {
	got := volumeFrom(&unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 1000, Bfree: 20, Bavail: 10})
	if want := (Volume{TotalBytes: 4096000, FreeBytes: 40960}); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
