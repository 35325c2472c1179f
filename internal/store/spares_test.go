package store

import (
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

// storeWithSpares has written 60 entries, and needs none of them.
func storeWithSpares(t *testing.T, o Options) *Store {
	s := openStore(t, testDir, o)
	appendEntries(t, s, 1, 60, 1, 3000)
	must(t, errors.Join(takeSnapshot(s, 60, 1, nil, nil), s.DeleteRange(0, 60), s.Compact()))
	return s
}

// The new entries are as long as the old, so each lands just before a whole batch of the file's earlier life.
func TestAReusedSegmentShowsNoOldEntryAfterACrash(t *testing.T) {
	disk, random := newMemFS(), rand.New(rand.NewPCG(1, 1))
	s := storeWithSpares(t, smallOptions(disk))
	reused, stored := 0, uint64(60)
	disk.before = func(op, name string) error {
		if op == "rename" && strings.HasSuffix(name, ".seg") {
			reused++
		}
		for _, image := range []*memFS{disk.afterKill(), disk.afterPowerLoss(random, 0), disk.afterPowerLoss(random, 0.7)} {
			recovered := openStore(t, testDir, smallOptions(image))
			if last := recovered.layout.last; last != stored && last != stored+1 {
				t.Fatalf("before %s of %s: the log ends at %d, and %d was stored", op, name, last, stored)
			}
			for index := uint64(61); index <= recovered.layout.last; index++ {
				var got raft.Log
				if err := recovered.GetLog(index, &got); err != nil || !sameEntry(&got, entry(index, 1, 3000)) {
					t.Fatalf("before %s of %s: entry %d differs, or: %v", op, name, index, err)
				}
			}
		}
		return nil
	}
	for ; stored < 90; stored++ {
		appendEntries(t, s, stored+1, stored+1, 1, 3000)
	}
	disk.before = nil
	if reused != maxSpares {
		t.Fatalf("%d files were reused, want %d", reused, maxSpares)
	}
}

func TestASnapshotIsWrittenOverALongerDeadOne(t *testing.T) {
	disk, random := newMemFS(), rand.New(rand.NewPCG(1, 1))
	s := openStore(t, testDir, smallOptions(disk))
	reused := 0
	disk.before = func(op, name string) error {
		if op == "rename" && strings.HasSuffix(name, ".snap") {
			reused++
		}
		return nil
	}
	for i, size := range []int{90_000, 50_000, 10, 70_000} {
		index, state := uint64(i+1), []byte(strings.Repeat(string(rune('a'+i)), size))
		appendEntries(t, s, index, index, 1, 10)
		must(t, errors.Join(takeSnapshot(s, index, 1, state, nil), s.Compact()))
		recovered := openStore(t, testDir, smallOptions(disk.afterPowerLoss(random, 0)))
		if got := restore(t, recovered); string(got) != string(state) {
			t.Fatalf("snapshot %d reads back with %d bytes, or wrong ones", index, len(got))
		}
	}
	if reused != 2 {
		t.Fatalf("%d files were reused, want 2", reused)
	}
}

func TestSparesCountAsUsedUntilTheStoreIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := newMemFS()
		s := storeWithSpares(t, Options{FS: disk, SegmentBytes: 12 << 10})
		synctest.Wait()
		if files, used := len(disk.files()), s.Usage().DiskBytes; files != 3+maxSpares || used < maxSpares*9000 {
			t.Fatalf("with spares there are %d files, and %d bytes are used", files, used)
		}
		time.Sleep(spareLifetime + time.Second)
		if files, used := len(disk.files()), s.Usage().DiskBytes; files != 3 || used > 13<<10 {
			t.Fatalf("when idle there are %d files, and %d bytes are used", files, used)
		}
	})
}

func TestASlowReadOfAReusedFileIsNoDamage(t *testing.T) {
	disk := newMemFS()
	s := openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 9, 1, 3000)
	first := s.layout.spans[0].file
	loaded, err := s.load(first)
	must(t, err)
	handle, err := disk.Open(s.path(first.name), false)
	must(t, err)
	slow := contents{handle: handle, sums: loaded.sums}

	must(t, errors.Join(takeSnapshot(s, 9, 1, nil, nil), s.DeleteRange(0, 9), s.Compact()))
	appendEntries(t, s, 10, 14, 1, 3000)
	if _, err := s.readBlocks(first, &slow, 0, 100, new(verifiedBlocks)); !errors.Is(err, errMoved) {
		t.Fatalf("the read gave %v", err)
	}
	must(t, s.writable())
}

// On a full disk, the dead segments' space is all that a pack can get.
func TestSparesMakeRoomForAPack(t *testing.T) {
	disk := newMemFS()
	s := openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 12, 1, 3000)
	must(t, errors.Join(takeSnapshot(s, 12, 1, nil, []Extent{{1, 0, 3000}}), s.DeleteRange(0, 12)))
	used := func() (bytes int) {
		for _, content := range disk.files() {
			bytes += len(content)
		}
		return bytes
	}
	full, packed := used(), false
	disk.before = func(op, name string) error {
		packed = packed || strings.HasSuffix(name, ".pack")
		if op == "sync" && strings.HasSuffix(name, ".pack") && used() > full {
			return syscall.ENOSPC
		}
		return nil
	}
	must(t, s.Compact())
	if !packed {
		t.Fatal("nothing was copied forward")
	}
	wantBody(t, s.Read, Extent{1, 0, 3000}, 1)
}
