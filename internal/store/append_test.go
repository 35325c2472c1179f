package store

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

func TestEntriesStoredAheadAreReadableButNotSynced(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("the disk failed")} {
		disk := newMemFS()
		s := openStore(t, testDir, Options{FS: disk, manualCompaction: true})
		appendEntries(t, s, 1, 1, 1, 100)
		release := make(chan struct{})
		disk.before = func(op, _ string) error {
			if op != "sync" {
				return nil
			}
			<-release
			return outcome
		}
		must(t, s.StoreAhead([]*raft.Log{entry(2, 1, 100)}))

		var got raft.Log
		must(t, s.GetLog(2, &got))
		must(t, s.AwaitSync(1))
		if !sameEntry(&got, entry(2, 1, 100)) || !s.Synced(1) || s.Synced(2) {
			t.Errorf("during the sync: entry %d, synced %v and %v", got.Index, s.Synced(1), s.Synced(2))
		}
		close(release)
		if err := s.AwaitSync(2); !errors.Is(err, outcome) || s.Synced(2) != (outcome == nil) {
			t.Errorf("after a sync that returned %v: got %v, synced %v", outcome, err, s.Synced(2))
		}
	}
}
