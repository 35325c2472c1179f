package store

import (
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
