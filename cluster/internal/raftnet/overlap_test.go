package raftnet

import (
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// slowLog has a sync that lasts until the test gives its outcome.
type slowLog struct {
	Log
	done    chan struct{}
	outcome error
}

func (*slowLog) Synced(uint64) bool { return false }

func (l *slowLog) AwaitSync(uint64) error {
	<-l.done
	return l.outcome
}

func TestNothingCountsUntilTheLeaderHasSynced(t *testing.T) {
	three, five := []raft.ServerID{"a", "b", "c"}, []raft.ServerID{"a", "b", "c", "d", "e"}
	for name, test := range map[string]struct {
		voters     []raft.ServerID
		outcome    error
		wantCommit uint64
	}{
		"three voters":              {three, nil, 2},
		"five voters":               {five, nil, 1},
		"three, and the sync fails": {three, errors.New("the disk failed"), 1},
		"five, and the sync fails":  {five, errors.New("the disk failed"), 1},
	} {
		a, b := newPair(t, test.voters...)
		slow := &slowLog{Log: a.log, done: make(chan struct{}), outcome: test.outcome}
		a.log = slow
		var response raft.AppendEntriesResponse
		returned := make(chan error, 1)
		go func() {
			request := raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 2), LeaderCommitIndex: 1}
			returned <- a.AppendEntries("b", "", &request, &response)
		}()
		for b.raft.CommitIndex() == 0 {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(20 * time.Millisecond) // for a wrong answer to arrive
		if len(returned) > 0 || b.raft.LastIndex() != 2 || b.raft.CommitIndex() != 1 {
			t.Fatalf("%s: before the sync, %d answers, last index %d, commit index %d", name, len(returned), b.raft.LastIndex(), b.raft.CommitIndex())
		}

		close(slow.done)
		if err := <-returned; !errors.Is(err, test.outcome) || response.Success != (test.outcome == nil) {
			t.Errorf("%s: got %v, success %v", name, err, response.Success)
		}
		// The connection is served in order, so this answer follows the commit.
		a.append(raft.AppendEntriesRequest{Term: 2})
		if got := b.raft.CommitIndex(); got != test.wantCommit {
			t.Errorf("%s: committed up to %d, want %d", name, got, test.wantCommit)
		}
	}
}
