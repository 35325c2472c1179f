package raftnet

import (
	"context"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine counts restores. The tests read what was committed from raft.
type machine struct{ restores atomic.Int32 }

func (*machine) Apply(*raft.Log) any                 { return nil }
func (*machine) Snapshot() (raft.FSMSnapshot, error) { return nil, raft.ErrNothingNewToSnapshot }
func (m *machine) Restore(io.ReadCloser) error       { m.restores.Add(1); return nil }

// guard does as a test sets it.
type guard struct {
	withholds                 atomic.Bool
	committed, contradictedAt atomic.Uint64
}

func (g *guard) MayElect(string, uint64, uint64) bool { return !g.withholds.Load() }
func (g *guard) Committed() uint64                    { return g.committed.Load() }
func (*guard) SharesLog(string, uint64, uint64) bool  { return true }
func (g *guard) Contradicted(_ string, index uint64)  { g.contradictedAt.Store(index) }

// server is a real raft that never stands for election. A test plays the leader through its transport.
type server struct {
	*Transport
	t       *testing.T
	store   *store.Store
	machine machine
	guard   guard
	address string
}

func configuration(voters ...raft.ServerID) (c raft.Configuration) {
	for _, id := range voters {
		c.Servers = append(c.Servers, raft.Server{ID: id, Address: raft.ServerAddress(id)})
	}
	return c
}

func newServer(t *testing.T, id string, c raft.Configuration) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := &server{t: t, address: listener.Addr().String()}
	network, err := peer.New(id, nil, listener, s.address)
	must(t, err)
	network.SetCluster("test")
	network.Serve()
	s.store, err = store.Open(t.TempDir(), store.Options{SegmentBytes: 64 << 10})
	must(t, err)
	must(t, s.store.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(c)}))
	votes := raft.NewInmemStore()
	must(t, votes.SetUint64([]byte("CurrentTerm"), 2))

	ctx, cancel := context.WithCancel(context.Background())
	s.Transport = New(ctx, id, network, s.store, &s.guard)
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(id), hclog.NewNullLogger()
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
	r, err := raft.NewRaft(config, &s.machine, s.store, votes, s.store.Snapshots(), s.Transport)
	must(t, err)
	s.Attach(r)
	t.Cleanup(func() {
		cancel()
		network.Close()
		must(t, r.Shutdown().Error())
		network.Wait()
		must(t, s.store.Close())
	})
	return s
}

// newPair returns a and b, which are in term 2 with one entry of term 1.
func newPair(t *testing.T, voters ...raft.ServerID) (a, b *server) {
	a, b = newServer(t, "a", configuration(voters...)), newServer(t, "b", configuration(voters...))
	a.network.Learn("b", b.address)
	return a, b
}

func entries(after uint64, terms ...uint64) (logs []*raft.Log) {
	for i, term := range terms {
		logs = append(logs, &raft.Log{Index: after + 1 + uint64(i), Term: term, Data: []byte("entry")})
	}
	return logs
}

func (s *server) append(request raft.AppendEntriesRequest) {
	s.t.Helper()
	var response raft.AppendEntriesResponse
	must(s.t, s.AppendEntries("b", "", &request, &response))
	if !response.Success {
		s.t.Fatalf("the entries after %d were refused", request.PrevLogEntry)
	}
}

// install sends a snapshot that ends at index, with an entry of term 3.
func (s *server) install(index uint64) {
	s.t.Helper()
	source, err := store.Open(s.t.TempDir(), store.Options{SegmentBytes: 64 << 10})
	must(s.t, err)
	defer source.Close()
	must(s.t, source.StoreLogs(entries(0, slices.Repeat([]uint64{3}, int(index))...)))
	members := s.raft.GetConfiguration().Configuration()
	sink, err := source.Snapshots().Create(1, index, 3, members, 1, nil)
	must(s.t, err)
	state := func(w io.Writer) error { _, err := w.Write(make([]byte, 2*chunkBytes)); return err }
	must(s.t, store.WriteSnapshot(sink, state, slices.Values([]store.Extent{{Index: 1, Length: 5}})))
	must(s.t, sink.Close())
	meta, stream, err := source.Snapshots().Open(sink.ID())
	must(s.t, err)
	defer stream.Close()

	var response raft.InstallSnapshotResponse
	must(s.t, s.InstallSnapshot("b", "", &raft.InstallSnapshotRequest{
		SnapshotVersion: 1, Term: 3, LastLogIndex: index, LastLogTerm: 3,
		Configuration: raft.EncodeConfiguration(members), ConfigurationIndex: 1, Size: meta.Size,
	}, &response, stream))
	if !response.Success {
		s.t.Fatalf("the snapshot at %d was refused", index)
	}
}

func TestWhatAFollowerCommits(t *testing.T) {
	three, five := []raft.ServerID{"a", "b", "c"}, []raft.ServerID{"a", "b", "c", "d", "e"}
	for name, test := range map[string]struct {
		voters       []raft.ServerID
		term, commit uint64 // of the entry at index 2, and the leader's
		want         uint64
	}{
		"two of three hold it":        {three, 2, 1, 2},
		"it is of an earlier term":    {three, 1, 1, 1},
		"two of five hold it":         {five, 2, 1, 1},
		"the follower does not vote":  {[]raft.ServerID{"a", "c", "d"}, 2, 1, 1},
		"the leader is further ahead": {five, 2, 9, 2},
	} {
		a, b := newPair(t, test.voters...)
		a.append(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, test.term), LeaderCommitIndex: test.commit})
		if got := b.raft.CommitIndex(); got != test.want {
			t.Errorf("%s: committed up to %d, want %d", name, got, test.want)
		}
	}
}

func TestAStaleSuffixIsNeverCommitted(t *testing.T) {
	a, b := newPair(t, "a", "b", "c", "d", "e")
	a.append(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 2, 2, 2)})
	a.append(raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 2), LeaderCommitIndex: 4})
	if got := b.raft.CommitIndex(); got != 2 {
		t.Fatalf("committed up to %d, want 2", got)
	}
}

func TestASnapshotOverConflictingEntries(t *testing.T) {
	for _, index := range []uint64{3, 5, 8} {
		a, b := newPair(t, "a", "b", "c", "d", "e")
		a.append(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 2, 2, 2, 2)})
		a.install(index)
		a.append(raft.AppendEntriesRequest{Term: 3, PrevLogEntry: index, PrevLogTerm: 3, Entries: entries(index, 3), LeaderCommitIndex: index + 1})
		if term, _ := b.store.Term(index + 1); term != 3 || b.raft.CommitIndex() != index+1 {
			t.Errorf("after a snapshot at %d, the next entry has term %d and the commit index is %d", index, term, b.raft.CommitIndex())
		}
	}
}

func TestLateRequestsDoNotRewindAFollower(t *testing.T) {
	a, b := newPair(t, "a", "b", "c")
	a.install(5)
	a.append(raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 5, PrevLogTerm: 3, Entries: entries(5, 3, 3, 3)})
	for _, index := range []uint64{3, 5, 7} {
		a.install(index)
	}
	if restores, last := b.machine.restores.Load(), b.raft.LastIndex(); restores != 1 || last != 8 {
		t.Fatalf("the follower has restored %d times, and its log ends at %d", restores, last)
	}
	a.append(raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 3, PrevLogTerm: 3, Entries: entries(3, 3, 3, 3, 3, 3, 3)})
	if last := b.raft.LastIndex(); last != 9 {
		t.Fatalf("the log ends at %d, want 9", last)
	}
}

func TestACandidateThatTheVoterDoesNotKnowYetIsJudgedByItsLog(t *testing.T) {
	for lastIndex, want := range []bool{false, true} {
		a, b := newPair(t, "b", "c", "d")
		var poll raft.RequestPreVoteResponse
		var vote raft.RequestVoteResponse
		must(t, a.RequestPreVote("b", "", &raft.RequestPreVoteRequest{Term: 3, LastLogTerm: 1, LastLogIndex: uint64(lastIndex)}, &poll))
		must(t, a.RequestVote("b", "", &raft.RequestVoteRequest{Term: 3, LastLogTerm: 1, LastLogIndex: uint64(lastIndex)}, &vote))
		if poll.Granted != want || vote.Granted != want {
			t.Fatalf("with %d entries it got the pre-vote: %t, and the vote: %t", lastIndex, poll.Granted, vote.Granted)
		}
		rival := newServer(t, "e", configuration("b", "c", "d"))
		rival.network.Learn("b", b.address)
		must(t, rival.RequestVote("b", "", &raft.RequestVoteRequest{Term: 3, LastLogTerm: 1, LastLogIndex: 1}, &vote))
		if vote.Granted == want {
			t.Fatalf("both candidates or neither got the term's vote: %t", want)
		}
	}
}

func TestOnlyFreshHeartbeatsToVotersShowWhoLeads(t *testing.T) {
	for voter, want := range map[raft.ServerID]bool{"b": true, "d": false} {
		a, _ := newPair(t, "a", "c", voter)
		before := time.Now().Add(-time.Nanosecond)
		a.append(raft.AppendEntriesRequest{Term: 2})
		if got := a.FollowedSince(2, before); got != want {
			t.Errorf("with the voters a, c and %s, b's answer counts: %t", voter, got)
		}
		if a.FollowedSince(2, time.Now()) || a.FollowedSince(3, before) {
			t.Error("an earlier heartbeat counts")
		}
	}
}

func TestADeposedLeaderSendsNoEntries(t *testing.T) {
	a, b := newPair(t, "a", "b", "c")
	b.network.Learn("a", a.address)
	var vote raft.RequestVoteResponse
	must(t, b.RequestVote("a", "", &raft.RequestVoteRequest{Term: 3}, &vote))
	var response raft.AppendEntriesResponse
	must(t, a.AppendEntries("b", "", &raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(1, 3)}, &response))
	if response.Success || response.Term != 3 || b.raft.LastIndex() != 1 {
		t.Fatalf("the answer is %+v, and the follower's log ends at %d", response, b.raft.LastIndex())
	}
}
