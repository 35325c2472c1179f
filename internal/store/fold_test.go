package store

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFoldMatchesAMapOfBytes(t *testing.T) {
	const entries, entryBytes = 300, 5000
	for seed, count := range []int{0, 1, 3000, 3 * foldBatch} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		used := make([][entryBytes]bool, entries+1)
		extents := make([]Extent, count)
		for i := range extents {
			e := Extent{1 + random.Uint64N(entries), 70 * random.Uint32N(70), random.Uint32N(7)}
			extents[i] = e
			for at := range e.Length {
				used[e.Index][e.Offset+at] = true
			}
		}
		var want []Extent
		for index := range used {
			for at, live := range &used[index] {
				n := len(want) - 1
				if live && n >= 0 && want[n].Index == uint64(index) && at-int(want[n].end()) <= maxGapBytes {
					want[n].Length = uint32(at+1) - want[n].Offset
				} else if live {
					want = append(want, Extent{uint64(index), uint32(at), 1})
				}
			}
		}
		set, err := parseRangeSet(fold(slices.Values(extents)).encoded)
		must(t, err)
		var before int64
		for _, e := range want {
			if c := set.seek(e.Index, e.Offset+e.Length-1); c.current != e || c.bytesBefore != before {
				t.Fatalf("seed %d: found %+v after %d bytes, want %+v after %d", seed, c.current, c.bytesBefore, e, before)
			}
			before += int64(e.Length)
		}
		if set.count != len(want) || set.bytesWithin(0, entries) != before {
			t.Fatalf("seed %d: %d ranges, want %d", seed, set.count, len(want))
		}
	}
}
