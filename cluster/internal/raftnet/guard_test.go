package raftnet

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAWithheldVoteIsNeitherGivenNorAskedFor(t *testing.T) {
	a, b := newPair(t, "a", "b", "c")
	for _, withholding := range []*server{a, b} {
		withholding.guard.withholds.Store(true)
		var poll raft.RequestPreVoteResponse
		var vote raft.RequestVoteResponse
		_ = a.RequestPreVote("b", "", &raft.RequestPreVoteRequest{Term: 3, LastLogTerm: 1, LastLogIndex: 1}, &poll)
		_ = a.RequestVote("b", "", &raft.RequestVoteRequest{Term: 3, LastLogTerm: 1, LastLogIndex: 1}, &vote)
		if poll.Granted || vote.Granted {
			t.Errorf("with %s withholding, the pre-vote is %t, and the vote %t", withholding.self, poll.Granted, vote.Granted)
		}
		withholding.guard.withholds.Store(false)
	}
}

func TestCommittedEntriesAreNeverCut(t *testing.T) {
	otherData := entries(2, 2)
	otherData[0].Data = []byte("another entry")
	for name, test := range map[string]struct {
		request raft.AppendEntriesRequest
		want    uint64
	}{
		"an entry of another term":     {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 2, PrevLogTerm: 2, Entries: entries(2, 3)}, 3},
		"a previous entry that is":     {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 2, PrevLogTerm: 3}, 2},
		"other data in the same term":  {raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 2, PrevLogTerm: 2, Entries: otherData}, 3},
		"a conflict past the commit":   {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 2, PrevLogTerm: 2, Entries: entries(2, 2, 3)}, 0},
		"a deposed leader's own entry": {raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 1)}, 0},
	} {
		a, b := newPair(t, "a", "b", "c", "d", "e")
		a.append(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 2, 2, 2)})
		b.guard.committed.Store(3)
		_, _ = b.receiveAppend(&raft.AppendEntriesRequest{
			RPCHeader: header("a"), Term: test.request.Term,
			PrevLogEntry: test.request.PrevLogEntry, PrevLogTerm: test.request.PrevLogTerm, Entries: test.request.Entries,
		})
		if term, _ := b.store.Term(3); b.guard.contradictedAt.Load() != test.want || term != 2 {
			t.Errorf("%s: contradicted at %d, want %d; entry 3 has term %d", name, b.guard.contradictedAt.Load(), test.want, term)
		}
	}
}

func TestNoSnapshotReplacesCommittedEntriesThatItLacks(t *testing.T) {
	for _, end := range []struct{ index, term uint64 }{{3, 3}, {9, 1}} {
		a, b := newPair(t, "a", "b", "c", "d", "e")
		a.append(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 2, 2, 2), LeaderCommitIndex: 4})
		request := raft.InstallSnapshotRequest{SnapshotVersion: 1, Term: 3, LastLogIndex: end.index, LastLogTerm: end.term}
		err := a.InstallSnapshot("b", "", &request, new(raft.InstallSnapshotResponse), strings.NewReader(""))
		if err == nil || b.guard.contradictedAt.Load() == 0 || b.raft.LastIndex() != 4 {
			t.Errorf("a snapshot that ends at %+v gave %v, and the log ends at %d", end, err, b.raft.LastIndex())
		}
	}
}
