package store

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

const testDir = "/data"

var testConfiguration = raft.Configuration{Servers: []raft.Server{
	{Suffrage: raft.Voter, ID: "a", Address: "a:1"}, {Suffrage: raft.Nonvoter, ID: "b", Address: "b:1"},
}}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openStore(tb testing.TB, dir string, o Options) *Store {
	tb.Helper()
	s, err := Open(dir, o)
	must(tb, err)
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

// entry makes an entry whose bytes depend on its index and term.
func entry(index, term uint64, size int) *raft.Log {
	var seed [32]byte
	le.PutUint64(seed[:], index)
	le.PutUint64(seed[8:], term)
	log := &raft.Log{Index: index, Term: term, Data: make([]byte, size), AppendedAt: time.Unix(int64(index), 7)}
	_, _ = rand.NewChaCha8(seed).Read(log.Data)
	if index%7 == 0 {
		log.Type, log.Extensions = raft.LogBarrier, []byte("extension")
	}
	return log
}

func appendEntries(tb testing.TB, s *Store, first, last, term uint64, size int) {
	tb.Helper()
	for index := first; index <= last; index++ {
		must(tb, s.StoreLog(entry(index, term, size)))
	}
}

func sameEntry(a, b *raft.Log) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && a.AppendedAt.Equal(b.AppendedAt) &&
		bytes.Equal(a.Data, b.Data) && bytes.Equal(a.Extensions, b.Extensions)
}

func body(e Extent, term uint64) []byte { return entry(e.Index, term, int(e.end())).Data[e.Offset:] }

func wantBody(tb testing.TB, read func(Extent) ([]byte, error), e Extent, term uint64) {
	tb.Helper()
	if got, err := read(e); err != nil || !bytes.Equal(got, body(e, term)) {
		tb.Fatalf("read %+v: wrong bytes, or error %v", e, err)
	}
}

func takeSnapshot(s *Store, index, term uint64, state []byte, live []Extent) error {
	sink, err := s.Snapshots().Create(1, index, term, testConfiguration, 1, nil)
	if err != nil {
		return err
	}
	writeState := func(w io.Writer) error {
		_, err := w.Write(state)
		return err
	}
	if err := WriteSnapshot(sink, writeState, slices.Values(live)); err != nil {
		_ = sink.Cancel()
		return err
	}
	return sink.Close()
}

// snapshotAndCompact does what raft and the background compactor do together.
func snapshotAndCompact(tb testing.TB, s *Store, index uint64, live ...Extent) {
	tb.Helper()
	term, _ := s.Term(index)
	must(tb, takeSnapshot(s, index, term, []byte("state"), live))
	must(tb, s.DeleteRange(0, index))
	compactAndRest(tb, s)
}

// compactAndRest also gives back the spares, as a store does once it is idle.
func compactAndRest(tb testing.TB, s *Store) {
	tb.Helper()
	must(tb, s.Compact())
	must(tb, s.deleteSpares())
}

func openNewest(tb testing.TB, s *Store) (*raft.SnapshotMeta, io.ReadCloser) {
	tb.Helper()
	list, err := s.Snapshots().List()
	must(tb, err)
	meta, stream, err := s.Snapshots().Open(list[0].ID)
	must(tb, err)
	return meta, stream
}

func exportSnapshot(tb testing.TB, s *Store) []byte {
	tb.Helper()
	meta, stream := openNewest(tb, s)
	p, err := io.ReadAll(stream)
	must(tb, err)
	must(tb, stream.Close())
	if int64(len(p)) != meta.Size {
		tb.Fatalf("the stream has %d bytes, but its Size is %d", len(p), meta.Size)
	}
	return p
}

func install(s *Store, index, term uint64, stream []byte) error {
	sink, err := s.Snapshots().Create(1, index, term, testConfiguration, 1, nil)
	if err != nil {
		return err
	}
	if _, err := sink.Write(stream); err != nil {
		_ = sink.Cancel()
		return err
	}
	return sink.Close()
}

// restore reads the newest snapshot's state, as the machine does after an install.
func restore(tb testing.TB, s *Store) []byte {
	tb.Helper()
	_, stream := openNewest(tb, s)
	r, err := ReadSnapshotState(stream)
	must(tb, err)
	state, err := io.ReadAll(r)
	must(tb, err)
	must(tb, stream.Close())
	return state
}
