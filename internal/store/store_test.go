package store

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func TestLifeCycleOnARealDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "store")
	options := Options{SegmentBytes: 64 << 10, CacheBytes: 32 << 10}
	s := openStore(t, dir, options)
	appendEntries(t, s, 1, 50, 1, 10_000)
	must(t, s.DeleteRange(41, 50))
	var batch []*raft.Log // more buffers than one system call takes
	for index := uint64(41); index <= 1000; index++ {
		batch = append(batch, entry(index, 2, 100))
	}
	must(t, s.StoreLogs(batch))
	live := []Extent{{30, 5000, 4000}, {3, 10, 100}, {41, 0, 100}}
	snapshotAndCompact(t, s, 45, live...)
	must(t, s.Close())
	must(t, Check(dir))

	s = openStore(t, dir, options)
	if first, last := s.bounds(); first != 46 || last != 1000 {
		t.Fatalf("the log runs from %d to %d", first, last)
	}
	for _, want := range batch[5:] {
		var got raft.Log
		if err := s.GetLog(want.Index, &got); err != nil || !sameEntry(&got, want) {
			t.Fatalf("entry %d differs, or error %v", want.Index, err)
		}
	}
	if _, err := s.Read(Extent{10, 0, 1}); !errors.Is(err, ErrReclaimed) {
		t.Fatalf("reading dead bytes: %v", err)
	}

	follower := openStore(t, t.TempDir(), options)
	must(t, install(follower, 45, 2, exportSnapshot(t, s)))
	if state := restore(t, follower); string(state) != "state" {
		t.Fatalf("state %q", state)
	}
	for _, replica := range []*Store{s, follower} {
		wantBody(t, replica.Read, live[0], 1)
		wantBody(t, replica.Read, live[1], 1)
		wantBody(t, replica.NewReader().Read, live[2], 2)
	}
	appendEntries(t, follower, 46, 47, 2, 10)
}

func TestMisuseIsRefusedAndHarmless(t *testing.T) {
	s, _ := mediumStore(t)
	appendEntries(t, s, 1, 5, 1, 100)
	_, beyondEntry := s.Read(Extent{5, 90, 11})
	for name, err := range map[string]error{
		"a gap":                       s.StoreLog(entry(7, 1, 1)),
		"an overwrite":                s.StoreLog(entry(5, 2, 1)),
		"a hole":                      s.DeleteRange(2, 3),
		"a prefix without a snapshot": s.DeleteRange(1, 3),
		"a snapshot ahead of the log": takeSnapshot(s, 6, 1, nil, nil),
		"a reference past a snapshot": takeSnapshot(s, 4, 1, nil, []Extent{{5, 0, 1}}),
		"a read past the entry's end": beyondEntry,
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	appendEntries(t, s, 6, 6, 1, 100)
}

func TestTheLogIsMeasuredInBytes(t *testing.T) {
	s, _ := mediumStore(t)
	appendEntries(t, s, 1, 30, 1, 10_000)
	s.HoldLog(9)
	snapshotAndCompact(t, s, 20)
	appendEntries(t, s, 31, 33, 1, 10_000)
	must(t, s.DeleteRange(33, 33))
	if u := s.Usage(); u.LogBytes/10_000 != 24 || u.BytesSinceSnapshot/10_000 != 12 || u.DiskBytes < u.LogBytes {
		t.Errorf("usage is %+v", u)
	}
	for entries := range uint64(30) {
		if got, want := s.IndexWithin(int64(entries)*10_000+5000), max(9, 33-entries); got != want {
			t.Errorf("room for %d entries starts at %d, want %d", entries, got, want)
		}
	}
}

func TestReadsAndAppendsCostLittle(t *testing.T) {
	disk := newMemFS()
	s := openStore(t, testDir, Options{FS: disk, SegmentBytes: 4 << 20, CacheBytes: 2 << 20})
	appendEntries(t, s, 1, 1, 1, 1<<20)
	before := disk.count()
	appendEntries(t, s, 2, 3, 1, 1<<20)
	if syncs := disk.count().syncs - before.syncs; syncs != 2 {
		t.Errorf("two appends took %d syncs", syncs)
	}
	if n := testing.AllocsPerRun(10, func() { _, _ = s.Read(Extent{3, 5, 1024}) }); n > 0 || disk.count().reads > 0 {
		t.Errorf("a cached read allocates %v times, and the disk counts %+v", n, disk.count())
	}
	wantBody(t, s.Read, Extent{1, 500_000, 1024}, 1)
	if c := disk.count(); c.reads != 1 || c.readBytes > 2*blockBytes {
		t.Errorf("after one cold read the disk counts %+v", c)
	}
	reader := s.NewReader()
	for index := uint64(1); index <= 2; index++ {
		data := entry(index, 1, 1<<20).Data
		for offset := uint32(0); offset < 1<<20-1000; offset += 1050 {
			if got, err := reader.Read(Extent{index, offset, 1000}); err != nil || !bytes.Equal(got, data[offset:][:1000]) {
				t.Fatalf("entry %d, offset %d: wrong bytes, or: %v", index, offset, err)
			}
		}
	}
	if reads := disk.count().reads; reads > 12 {
		t.Errorf("draining 2 MiB took %d reads", reads)
	}
	wantBody(t, s.Read, Extent{1, 1, 900_000}, 1)
	wantBody(t, reader.Read, Extent{1, 1, 900_000}, 1)
}
