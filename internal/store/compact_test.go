package store

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func mediumStore(t *testing.T) (*Store, *memFS) {
	disk := newMemFS()
	return openStore(t, testDir, Options{FS: disk, SegmentBytes: 64 << 10, CacheBytes: 1, manualCompaction: true}), disk
}

func TestDiskUseLevelsOffWithOneOldSurvivor(t *testing.T) {
	s, disk := mediumStore(t)
	survivor := Extent{1, 300, 100}
	for last := uint64(20); last <= 600; last += 20 {
		appendEntries(t, s, last-19, last, 1, 10_000)
		snapshotAndCompact(t, s, last, survivor, Extent{last - 10, 0, 1000})
		var total int64
		for _, data := range disk.files() {
			total += int64(len(data))
		}
		if usage := s.Usage(); total > 70<<10 || usage.DiskBytes > total || usage.LiveBytes != 1100 {
			t.Fatalf("after %d entries the files take %d bytes, and usage is %+v", last, total, usage)
		}
	}
	wantBody(t, s.Read, survivor, 1)
}

func TestSparseSurvivorsAreCopiedFewTimesIntoFewFiles(t *testing.T) {
	s, disk := mediumStore(t)
	var live []Extent
	packed := 0
	for last := uint64(4); last <= 800; last += 4 {
		appendEntries(t, s, last-3, last, 1, 16_000)
		live = append(live, Extent{last - 3, 9000, 300}, Extent{last, 50, 300})
		must(t, takeSnapshot(s, last, 1, nil, live))
		must(t, s.DeleteRange(0, last))
		known := s.nextFileID.Load()
		compactAndRest(t, s)
		for _, sp := range s.layout.spans {
			if sp.file.id > known {
				packed += int(sp.end)
			}
		}
	}
	liveBytes := 300 * len(live)
	if files := len(disk.files()); files > 16 || packed > 10*liveBytes || s.Usage().DiskBytes > int64(liveBytes+80<<10) {
		t.Fatalf("%d live bytes: %d files, %d bytes copied, %+v", liveBytes, files, packed, s.Usage())
	}
	for _, e := range live {
		wantBody(t, s.Read, e, 1)
	}
}

func TestADenseBacklogIsNeitherCopiedNorScannedAtOpen(t *testing.T) {
	s, disk := mediumStore(t)
	const entries = 3 * maxOpenFiles
	appendEntries(t, s, 1, entries, 1, 30_000)
	var live []Extent
	for index := uint64(1); index <= entries; index++ {
		live = append(live, Extent{index, 100, 29_000})
	}
	before := disk.count()
	snapshotAndCompact(t, s, entries, live...)
	must(t, s.Close())
	s = openStore(t, testDir, smallOptions(disk))
	if after := disk.count(); after.writtenBytes-before.writtenBytes > 20_000 || after.readBytes-before.readBytes > 20_000 {
		t.Fatalf("the disk's counts went from %+v to %+v", before, after)
	}
	for _, e := range live {
		wantBody(t, s.Read, e, 1)
	}
	if open := disk.count().openFiles; open > maxOpenFiles {
		t.Fatalf("%d files are open", open)
	}
}

func TestHoldKeepsTheLogUntilLifted(t *testing.T) {
	s, _ := mediumStore(t)
	appendEntries(t, s, 1, 40, 1, 10_000)
	for _, step := range []struct{ hold, first uint64 }{{10, 10}, {5, 10}, {33, 33}, {0, 0}} {
		if s.HoldLog(step.hold); step.hold == 10 {
			snapshotAndCompact(t, s, 40)
		}
		compactAndRest(t, s)
		if first, _ := s.FirstIndex(); first != step.first {
			t.Fatalf("with a hold at %d the log starts at %d", step.hold, first)
		}
	}
	if err := s.GetLog(40, new(raft.Log)); err != raft.ErrLogNotFound { //nolint:errorlint // raft needs the bare error
		t.Fatal(err)
	}
}

func TestOverlappingPinsDoNotKeepFilesForEver(t *testing.T) {
	s, _ := mediumStore(t)
	appendEntries(t, s, 1, 20, 1, 10_000)
	older := s.Pin()
	snapshotAndCompact(t, s, 20, Extent{2, 0, 10})
	newer := s.Pin()
	appendEntries(t, s, 21, 21, 1, 10)
	snapshotAndCompact(t, s, 21)
	wantBody(t, s.Read, Extent{1, 0, 10_000}, 1)
	older()
	older()
	wantReclaimed(t, s, Extent{1, 0, 10_000})
	wantBody(t, s.Read, Extent{2, 0, 10}, 1)
	newer()
	wantReclaimed(t, s, Extent{2, 0, 10})
}

func TestAnInstallOvertakesCopyingForward(t *testing.T) {
	s, disk := mediumStore(t)
	appendEntries(t, s, 1, 4, 2, 40_000)
	must(t, takeSnapshot(s, 4, 2, nil, []Extent{{2, 0, 10}}))
	must(t, s.DeleteRange(1, 4))
	stream := leaderStream(t)
	disk.before = func(op, name string) error {
		if op != "create" || name == manifestTempName {
			return nil
		}
		disk.before = nil
		return install(s, 5, 2, stream)
	}
	compactAndRest(t, s)
	restore(t, s)
	for _, e := range leaderLive {
		wantBody(t, s.Read, e, 2)
	}
	compactAndRest(t, s)
	if files := len(disk.files()); files != len(s.layout.all())+1 {
		t.Fatalf("%d files remain", files)
	}
}

func TestReadersAppendsAndBackgroundCompactionTogether(t *testing.T) {
	s := openStore(t, t.TempDir(), Options{SegmentBytes: 32 << 10, CacheBytes: 16 << 10, StallTimeout: time.Minute})
	const entries = 300
	survivor := func(index uint64) Extent { return Extent{index, 1000, 200} }
	var stored atomic.Uint64
	appendEntries(t, s, 1, 1, 1, 4000)
	stored.Store(1)
	var group sync.WaitGroup
	for seed, read := range []func(Extent) ([]byte, error){s.Read, s.NewReader().Read} {
		group.Go(func() {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for stored.Load() < entries {
				e := survivor(1 + random.Uint64N(stored.Load()))
				if got, err := read(e); err != nil || !slices.Equal(got, body(e, 1)) {
					t.Errorf("read %+v: wrong bytes, or: %v", e, err)
					return
				}
				var log raft.Log
				if err := s.GetLog(s.IndexWithin(50_000), &log); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Go(func() {
		var live []Extent
		for len(live) < entries {
			for last := stored.Load(); uint64(len(live)) < last; {
				live = append(live, survivor(uint64(len(live))+1))
			}
			index := uint64(len(live))
			if err := errors.Join(takeSnapshot(s, index, 1, nil, live), s.DeleteRange(0, index)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for index := uint64(2); index <= entries; index++ {
		if err := s.StoreLog(entry(index, 1, 4000)); err != nil {
			t.Error(err)
		}
		stored.Store(index)
	}
	group.Wait()
	for deadline := time.Now().Add(time.Minute); s.Usage().DiskBytes > 120<<10; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("usage stays at %+v", s.Usage())
		}
	}
}
