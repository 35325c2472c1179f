package store

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

var leaderLive = []Extent{{2, 0, 40_000}, {3, 500, 39_000}, {5, 7, 100}}

// leaderStream returns a snapshot at index 5 of entries from term 2.
func leaderStream(t *testing.T) []byte {
	leader := openStore(t, testDir, smallOptions(newMemFS()))
	appendEntries(t, leader, 1, 5, 2, 40_000)
	snapshotAndCompact(t, leader, 5, leaderLive...)
	return exportSnapshot(t, leader)
}

func wantReclaimed(t *testing.T, s *Store, e Extent) {
	t.Helper()
	if _, err := s.Read(e); !errors.Is(err, ErrReclaimed) {
		t.Fatalf("read %+v: got %v, want ErrReclaimed", e, err)
	}
}

func TestABadStreamLeavesNothingBehind(t *testing.T) {
	stream, disk := leaderStream(t), newMemFS()
	s := openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 3, 1, 100)
	before := disk.files()
	bad := [][]byte{append(bytes.Clone(stream), 0), []byte("something else")}
	for at := range stream {
		if at < 70 || at > len(stream)-6 || at%9973 == 0 {
			flipped := bytes.Clone(stream)
			flipped[at] ^= 4
			bad = append(bad, stream[:at], flipped)
		}
	}
	for i, p := range bad {
		if err := VerifySnapshot(bytes.NewReader(p)); !errors.Is(err, ErrBadStream) {
			t.Fatalf("verifying stream %d: %v", i, err)
		}
		if err := install(s, 5, 2, p); !errors.Is(err, ErrBadStream) {
			t.Fatalf("installing stream %d: %v", i, err)
		}
		if !reflect.DeepEqual(disk.files(), before) {
			t.Fatalf("stream %d left %v", i, slices.Collect(maps.Keys(disk.files())))
		}
	}
	must(t, VerifySnapshot(bytes.NewReader(stream)))
	if install(s, 4, 2, stream) == nil {
		t.Fatal("installed a snapshot below the entries that it refers to")
	}
	must(t, install(s, 900, 1, stream)) // as a restored backup
	wantBody(t, s.Read, leaderLive[1], 2)
}

func TestInstallHidesStaleEntries(t *testing.T) {
	s := openStore(t, testDir, Options{FS: newMemFS(), SegmentBytes: 100_000, CacheBytes: 100_000, manualCompaction: true})
	appendEntries(t, s, 1, 1, 2, 100)
	appendEntries(t, s, 2, 8, 1, 40_000)
	reader := s.NewReader()
	wantBody(t, reader.Read, leaderLive[0], 1)
	s.HoldLog(1)
	release := s.Pin()
	must(t, install(s, 5, 2, leaderStream(t)))
	if first, last := s.bounds(); first != 0 || last != 0 {
		t.Fatalf("the log still runs from %d to %d", first, last)
	}
	for _, e := range leaderLive {
		wantBody(t, reader.Read, e, 2)
	}
	restore(t, s)

	// The pin keeps the stale segments, while the imported bodies die.
	appendEntries(t, s, 6, 6, 2, 10)
	snapshotAndCompact(t, s, 6)
	wantBody(t, s.Read, Extent{1, 0, 100}, 2)
	wantBody(t, s.Read, leaderLive[0], 2)
	release()
	wantReclaimed(t, s, leaderLive[0])
}

func TestOldBodiesLastUntilTheInstallIsRestored(t *testing.T) {
	s := openStore(t, testDir, smallOptions(newMemFS()))
	appendEntries(t, s, 1, 1, 2, 100)
	must(t, install(s, 5, 2, leaderStream(t)))
	compactAndRest(t, s)
	wantBody(t, s.Read, Extent{1, 0, 100}, 2)
	restore(t, s)
	wantReclaimed(t, s, Extent{1, 0, 100})
}

func TestALateSnapshotDoesNotReplaceANewerOne(t *testing.T) {
	disk := newMemFS()
	s := openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 3, 2, 100)
	late, err := s.Snapshots().Create(1, 3, 2, testConfiguration, 1, nil)
	must(t, err)
	must(t, WriteSnapshot(late, func(io.Writer) error { return nil }, slices.Values([]Extent{{1, 0, 5}})))
	must(t, install(s, 9, 2, leaderStream(t)))
	for _, err := range []error{late.Close(), install(s, 5, 2, leaderStream(t))} {
		if !errors.Is(err, ErrStaleSnapshot) {
			t.Fatal(err)
		}
	}
	if meta, _ := openNewest(t, s); meta.Index != 9 || disk.files()[late.ID()+".snap"] != nil {
		t.Fatalf("the newest snapshot is at %d, or the late one's file remains", meta.Index)
	}
}

func TestAnOpenStreamOutlivesItsSnapshot(t *testing.T) {
	disk := newMemFS()
	s := openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 5, 2, 40_000)
	must(t, takeSnapshot(s, 5, 2, []byte("state"), leaderLive))
	_, stream := openNewest(t, s)
	appendEntries(t, s, 6, 6, 2, 10)
	snapshotAndCompact(t, s, 6)
	got, err := io.ReadAll(stream)
	if err != nil || !bytes.Equal(got, leaderStream(t)) {
		t.Fatalf("the stream differs, or: %v", err)
	}
	must(t, stream.Close())
	compactAndRest(t, s)
	if files := disk.files(); len(files) != 3 {
		t.Fatalf("want the manifest, a segment and a snapshot, got %v", slices.Collect(maps.Keys(files)))
	}
}

// countingMachine is a raft.FSM that reports each applied entry.
type countingMachine struct{ applied chan uint64 }

func (m countingMachine) Apply(log *raft.Log) any {
	m.applied <- log.Term
	return nil
}

func (countingMachine) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }

func (countingMachine) Restore(r io.ReadCloser) error {
	_, err := ReadSnapshotState(r)
	return err
}

// Raft remembers the last entry of the log that an install has discarded.
func TestAFollowerWithALongerStaleLogCatchesUpAfterAnInstall(t *testing.T) {
	s := openStore(t, testDir, smallOptions(newMemFS()))
	for index := uint64(1); index <= 8; index++ {
		must(t, s.StoreLog(&raft.Log{Index: index, Term: 1}))
	}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "b", io.Discard
	address, transport := raft.NewInmemTransportWithTimeout("b:1", defaultStallTimeout)
	_, leader := raft.NewInmemTransportWithTimeout("a:1", defaultStallTimeout)
	leader.Connect(address, transport)
	machine := countingMachine{make(chan uint64, 8)}
	follower, err := raft.NewRaft(config, machine, s, raft.NewInmemStore(), s.Snapshots(), transport)
	must(t, err)
	defer func() { must(t, follower.Shutdown().Error()) }()

	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a:1")}
	stream := leaderStream(t)
	must(t, leader.InstallSnapshot("b", address, &raft.InstallSnapshotRequest{
		RPCHeader: header, SnapshotVersion: 1, Term: 2, LastLogIndex: 5, LastLogTerm: 2, Size: int64(len(stream)),
		Configuration: raft.EncodeConfiguration(testConfiguration), ConfigurationIndex: 1,
	}, new(raft.InstallSnapshotResponse), bytes.NewReader(stream)))
	var response raft.AppendEntriesResponse
	must(t, leader.AppendEntries("b", address, &raft.AppendEntriesRequest{
		RPCHeader: header, Term: 2, PrevLogEntry: 5, PrevLogTerm: 2, Entries: []*raft.Log{entry(6, 2, 10)}, LeaderCommitIndex: 6,
	}, &response))
	if !response.Success || <-machine.applied != 2 {
		t.Fatalf("the append was answered with %+v", response)
	}
	wantBody(t, s.Read, leaderLive[0], 2)
}
