package cluster

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Warren relies on details of hashicorp/raft that its API does not promise. This file holds
// some, on the bare library. These tests hold the others:
//
//	A vote checks the header's ID and goes to its Addr       raftnet: TestACandidateThatTheVoterDoesNotKnowYetIsJudgedByItsLog
//	A follower commits up to the leader's index as sent      raftnet: TestAStaleSuffixIsNeverCommitted
//	An append with no previous entry is not compared         raftnet: TestLateRequestsDoNotRewindAFollower
//	After an install, raft reads the entries that it lost    raftnet: TestASnapshotOverConflictingEntries
//	Only ErrLogNotFound itself makes it send a snapshot      TestANodePastTheTrailingLogCatchesUpBySnapshot
//	It shuts down after one of its goroutines was ended      TestANodeThatCannotSaveItsTermStops, TestANodeThatCannotReadAnEntryStops

// spy is all that a raft talks to: its stores, its machine and its transport.
type spy struct {
	*raft.InmemStore
	*raft.InmemTransport
	raft.MockFSMConfigStore
	raft *raft.Raft

	writes     chan string // the keys of the stable store
	onStore    atomic.Pointer[func()]
	heartbeats atomic.Int32 // requests with no previous entry, entries or commit index
	closable   atomic.Bool  // a snapshot was sent from a reader that can be closed
}

func (s *spy) SetUint64(key []byte, value uint64) error {
	s.writes <- string(key)
	return s.InmemStore.SetUint64(key, value)
}

func (s *spy) Set(key, value []byte) error {
	s.writes <- string(key)
	return s.InmemStore.Set(key, value)
}

func (s *spy) StoreLogs(entries []*raft.Log) error {
	if hook := s.onStore.Load(); hook != nil {
		(*hook)()
	}
	return s.InmemStore.StoreLogs(entries)
}

// AppendEntries answers as a follower with an empty log that accepts only heartbeats.
func (s *spy) AppendEntries(_ raft.ServerID, _ raft.ServerAddress, r *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if r.PrevLogEntry == 0 && r.LeaderCommitIndex == 0 && len(r.Entries) == 0 {
		s.heartbeats.Add(1)
		response.Success = true
	}
	return nil
}

func (s *spy) InstallSnapshot(_ raft.ServerID, _ raft.ServerAddress, _ *raft.InstallSnapshotRequest, _ *raft.InstallSnapshotResponse, data io.Reader) error {
	_, closable := data.(io.Closer)
	s.closable.Store(closable)
	return errors.New("the follower is away")
}

// newSpy returns a sole voter that never stands for election by itself.
func newSpy(t *testing.T) *spy {
	t.Parallel()
	s := &spy{InmemStore: raft.NewInmemStore(), writes: make(chan string, 100)}
	s.FSM = new(raft.MockFSM)
	_, s.InmemTransport = raft.NewInmemTransport("a")
	must(t, s.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(soleVoter("a", "a"))}))
	must(t, s.InmemStore.SetUint64([]byte(termKey), 1))
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.TrailingLogs = "a", hclog.NewNullLogger(), 0
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
	var err error
	s.raft, err = raft.NewRaft(config, s, s, s, raft.NewInmemSnapshotStore(), s)
	must(t, err)
	t.Cleanup(func() { must(t, s.raft.Shutdown().Error()) })
	return s
}

// lead tells the node to time out, in a request that comes from no leader.
func (s *spy) lead(t *testing.T) {
	t.Helper()
	_, caller := raft.NewInmemTransport("caller")
	caller.Connect("a", s.InmemTransport)
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	eventually(t, "the request is taken", func() bool { return caller.TimeoutNow("a", "a", &request, new(raft.TimeoutNowResponse)) == nil })
	eventually(t, "the node leads", func() bool { return s.raft.Barrier(0).Error() == nil })
}

// elector relies on the first half, and voteStore on the second.
func TestRaftStandsWhenAnyoneSaysSoAndSavesTheCandidateLast(t *testing.T) {
	s := newSpy(t)
	s.lead(t)
	var keys []string
	for len(s.writes) > 0 {
		keys = append(keys, <-s.writes)
	}
	if want := []string{termKey, voteTermKey, votedForKey}; !slices.Equal(slices.Compact(keys), want) {
		t.Fatalf("raft has written %q, want %q", keys, want)
	}
}

// consensus.changed relies on it.
func TestRaftCallsTheFilterOfAnObserverWithoutAChannel(t *testing.T) {
	s := newSpy(t)
	var state, leader atomic.Bool
	s.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState:
			state.Store(true)
		case raft.LeaderObservation:
			leader.Store(true)
		}
		return false
	}))
	s.lead(t)
	if !state.Load() || !leader.Load() {
		t.Fatalf("told of the state: %t, and of the leader: %t", state.Load(), leader.Load())
	}
}

// haltingLog.StoreLogs relies on both: it asks for the members, and may return before the sync.
func TestRaftAnswersInsideStoreLogsAndCommitsNothingBeforeItReturns(t *testing.T) {
	s := newSpy(t)
	s.lead(t)
	var members, committed atomic.Uint64
	hook := func() {
		members.Store(uint64(len(s.raft.GetConfiguration().Configuration().Servers)))
		committed.Store(s.raft.CommitIndex())
	}
	s.onStore.Store(&hook)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	future := s.raft.Apply(nil, 0)
	must(t, await(ctx, future))
	if members.Load() != 1 || committed.Load() >= future.Index() {
		t.Fatalf("while entry %d was stored, raft had %d members and had committed %d", future.Index(), members.Load(), committed.Load())
	}
}

// replica.StoreConfiguration relies on the first, and raftnet on the shapes of heartbeats and snapshots.
func TestRaftSnapshotsAfterAChangeOfMembersAndSendsWhatTheTransportExpects(t *testing.T) {
	s := newSpy(t)
	s.lead(t)
	// Raft sends heartbeats at a tenth of this.
	config := s.raft.ReloadableConfig()
	config.HeartbeatTimeout = time.Second
	must(t, s.raft.ReloadConfig(config))
	must(t, s.raft.AddNonvoter("b", "b", 0, 0).Error())
	must(t, s.raft.Snapshot().Error())
	eventually(t, "a snapshot is sent from a reader that can be closed", s.closable.Load)
	eventually(t, "a heartbeat has no previous entry, entries or commit index", func() bool { return s.heartbeats.Load() > 0 })
}
