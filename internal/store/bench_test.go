package store

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			s := openStore(b, b.TempDir(), Options{})
			batch := []*raft.Log{entry(0, 1, size)}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				batch[0].Index++
				must(b, s.StoreLogs(batch))
			}
		})
	}
}

// Small appends, while snapshots of 32 MiB are written and sparse segments are repacked and deleted.
func BenchmarkAppendDuringCompaction(b *testing.B) {
	s := openStore(b, b.TempDir(), Options{})
	state, large := make([]byte, 32<<20), entry(1, 1, 256<<10).Data
	snapshots, done := make(chan uint64), make(chan error)
	go func() {
		var err error
		for index := range snapshots {
			var live []Extent
			for i := max(index, 4096)/8*8 - 4088; i <= index; i += 8 {
				live = append(live, Extent{i, 0, 64 << 10})
			}
			err = errors.Join(err, takeSnapshot(s, index, 1, state, live), s.DeleteRange(0, index))
		}
		done <- err
	}()
	var took []time.Duration
	for index := uint64(1); b.Loop(); index++ {
		log := &raft.Log{Index: index, Term: 1, Data: large}
		if index%8 != 0 {
			log.Data = large[:1024]
		}
		start := time.Now()
		must(b, s.StoreLog(log))
		took = append(took, time.Since(start))
		if index%1024 == 0 {
			select {
			case snapshots <- index:
			default:
			}
		}
	}
	close(snapshots)
	must(b, <-done)
	slices.Sort(took)
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
}

func BenchmarkDrain(b *testing.B) {
	const entries, perEntry = 128, 256
	s := openStore(b, b.TempDir(), Options{CacheBytes: 1})
	appendEntries(b, s, 1, entries, 1, perEntry<<10)
	reader := s.NewReader()
	b.SetBytes(1000)
	b.ReportAllocs()
	for i := uint32(0); b.Loop(); i++ {
		if _, err := reader.Read(Extent{uint64(1 + i/perEntry%entries), i % perEntry << 10, 1000}); err != nil {
			b.Fatal(err)
		}
	}
}

// A restart with a backlog of 1 GiB, whose ten million live ranges are all apart.
func BenchmarkOpen(b *testing.B) {
	const entries, perEntry = 1024, 10_000
	dir := b.TempDir()
	s, data := openStore(b, dir, Options{manualCompaction: true}), make([]byte, 1<<20)
	for index := uint64(1); index <= entries; index++ {
		must(b, s.StoreLog(&raft.Log{Index: index, Term: 1, Data: data}))
	}
	sink, err := s.Snapshots().Create(1, entries, 1, testConfiguration, 1, nil)
	must(b, err)
	must(b, WriteSnapshot(sink, func(io.Writer) error { return nil }, func(yield func(Extent) bool) {
		for i := range uint32(entries * perEntry) {
			yield(Extent{uint64(1 + i/perEntry), i % perEntry * 104, 39})
		}
	}))
	must(b, errors.Join(sink.Close(), s.Close()))
	for b.Loop() {
		must(b, openStore(b, dir, Options{}).Close())
	}
}

// Ten million messages, dealt in turn to some queues and listed queue by queue.
func BenchmarkFold(b *testing.B) {
	const messages, perEntry = 10_000_000, 2000
	for _, queues := range []uint32{1, 100} {
		b.Run(fmt.Sprint(queues, " queues"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				fold(func(yield func(Extent) bool) {
					for queue := range queues {
						for i := queue; i < messages; i += queues {
							yield(Extent{uint64(1 + i/perEntry), i % perEntry * 120, 100})
						}
					}
				})
			}
		})
	}
}

// Steady traffic, whose segments die as fast as they fill.
func BenchmarkAppendAndReclaim(b *testing.B) {
	for _, spares := range []string{"reused", "deleted"} {
		b.Run(spares, func(b *testing.B) {
			s := openStore(b, b.TempDir(), Options{manualCompaction: true})
			log := entry(0, 1, 256<<10)
			b.SetBytes(int64(len(log.Data)))
			for b.Loop() {
				log.Index++
				must(b, s.StoreLog(log))
				if log.Index%256 != 0 {
					continue
				}
				must(b, errors.Join(takeSnapshot(s, log.Index, 1, nil, nil), s.DeleteRange(0, log.Index), s.Compact()))
				if spares == "deleted" {
					must(b, s.deleteSpares())
				}
			}
		})
	}
}
