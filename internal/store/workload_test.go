package store

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

// model is what a store has promised to keep.
type model struct {
	log                         []*raft.Log // the entries after the snapshot
	snapshotIndex, snapshotTerm uint64
	state                       []byte
	live                        map[Extent][]byte
}

func (m model) last() uint64 { return m.snapshotIndex + uint64(len(m.log)) }

func (m model) sortedLive() []Extent {
	return slices.SortedFunc(maps.Keys(m.live), func(a, b Extent) int {
		if c := compareExtents(a, b); c != 0 {
			return c
		}
		return int(a.Length) - int(b.Length)
	})
}

// differs returns how the store departs from the model, or nil.
func (m model) differs(t *testing.T, s *Store) error {
	list, err := s.Snapshots().List()
	must(t, err)
	if (len(list) > 0) != (m.snapshotIndex > 0) {
		return fmt.Errorf("%d snapshots, want one at %d", len(list), m.snapshotIndex)
	}
	for _, meta := range list {
		if meta.Index != m.snapshotIndex || meta.Term != m.snapshotTerm || !bytes.Equal(restore(t, s), m.state) ||
			!reflect.DeepEqual(meta.Configuration, testConfiguration) {
			return fmt.Errorf("snapshot %+v, want one at %d", meta, m.snapshotIndex)
		}
	}
	first, last := s.bounds()
	if max(last, m.snapshotIndex) != m.last() || first > m.snapshotIndex+1 || last != 0 && last < m.snapshotIndex {
		return fmt.Errorf("log %d to %d, want %d to %d", first, last, m.snapshotIndex+1, m.last())
	}
	for index := first; index <= last && last > 0; index++ {
		var got raft.Log
		if err := s.GetLog(index, &got); err != nil {
			return err
		}
		if term, _ := s.Term(index); term != got.Term {
			return fmt.Errorf("entry %d has term %d, but Term says %d", index, got.Term, term)
		}
		if index > m.snapshotIndex && !sameEntry(&got, m.log[index-m.snapshotIndex-1]) {
			return fmt.Errorf("entry %d differs", index)
		}
	}
	reader := s.NewReader()
	defer reader.Release()
	for e, want := range m.live {
		if got, err := reader.Read(e); err != nil || !bytes.Equal(got, want) {
			return fmt.Errorf("extent %+v differs, or: %w", e, err)
		}
	}
	return nil
}

// workload drives a store as raft would, at random.
type workload struct {
	t      *testing.T
	random *rand.Rand
	store  *Store
	model  model
	term   uint64
}

func newWorkload(t *testing.T, seed uint64) *workload {
	return &workload{t: t, random: rand.New(rand.NewPCG(seed, 0)), term: 1}
}

func smallOptions(disk FS) Options {
	return Options{FS: disk, SegmentBytes: 12 << 10, CacheBytes: 4 << 10, manualCompaction: true}
}

// step does one operation. The model then describes its success, whether or not it succeeded.
func (w *workload) step() error {
	switch n := w.random.IntN(20); {
	case n < 2 && len(w.model.log) > 0:
		return w.cut()
	case n < 6 && len(w.model.log) > 0:
		return w.snapshot()
	case n == 6:
		return w.install()
	case n < 10:
		w.store.HoldLog(uint64(w.random.IntN(2)) * w.random.Uint64N(w.model.last()+1))
		return w.store.Compact()
	default:
		return w.append()
	}
}

func (w *workload) append() error {
	var batch []*raft.Log
	for i := range 1 + w.random.Uint64N(3) {
		sizes := []int{1, 50, 1000, 3000, 3000, 14_000}
		batch = append(batch, entry(w.model.last()+1+i, w.term, w.random.IntN(sizes[w.random.IntN(len(sizes))])))
	}
	w.model.log = slices.Concat(w.model.log, batch)
	if w.random.IntN(2) == 0 {
		return w.store.StoreLogs(batch)
	}
	if err := w.store.StoreAhead(batch); err != nil {
		return err
	}
	return w.store.AwaitSync(w.model.last())
}

func (w *workload) cut() error {
	last := w.model.last()
	w.term++
	w.model.log = w.model.log[:w.random.IntN(len(w.model.log))]
	return w.store.DeleteRange(w.model.last()+1, last)
}

// advance moves the model's snapshot over n entries: some messages go and some new ones stay.
func (w *workload) advance(n int) {
	live := map[Extent][]byte{}
	for _, e := range w.model.sortedLive() {
		if w.random.IntN(4) > 0 {
			live[e] = w.model.live[e]
		}
	}
	for _, log := range w.model.log[:n] {
		for range min(w.random.IntN(4), len(log.Data)) {
			offset := w.random.IntN(len(log.Data))
			length := 1 + w.random.IntN(len(log.Data)-offset)
			live[Extent{log.Index, uint32(offset), uint32(length)}] = log.Data[offset : offset+length]
		}
	}
	last := w.model.log[n-1]
	w.model = model{
		log: w.model.log[n:], snapshotIndex: last.Index, snapshotTerm: last.Term,
		state: entry(last.Index, 0, w.random.IntN(6000)).Data, live: live,
	}
}

func (w *workload) snapshot() error {
	w.advance(1 + w.random.IntN(len(w.model.log)))
	m := w.model
	if err := takeSnapshot(w.store, m.snapshotIndex, m.snapshotTerm, m.state, m.sortedLive()); err != nil {
		return err
	}
	first, _ := w.store.bounds()
	return w.store.DeleteRange(first, m.snapshotIndex)
}

// install brings a snapshot from a leader whose entries have other bytes at the same indexes.
func (w *workload) install() error {
	w.term++
	index := w.model.snapshotIndex + 1 + w.random.Uint64N(uint64(len(w.model.log))+5)
	w.model = model{}
	for i := max(index, 12) - 11; i <= index; i++ {
		w.model.log = append(w.model.log, entry(i, w.term, w.random.IntN(6000)))
	}
	leader := openStore(w.t, testDir, smallOptions(newMemFS()))
	must(w.t, leader.StoreLogs(w.model.log))
	w.advance(len(w.model.log))
	must(w.t, takeSnapshot(leader, index, w.term, w.model.state, w.model.sortedLive()))
	return install(w.store, index, w.term, exportSnapshot(w.t, leader))
}
