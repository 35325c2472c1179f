package bench

import (
	"math/rand/v2"
	"testing"
)

func TestSequenceSetsAgreeWithMaps(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var sets [2]sequenceSet
		models := [2]map[uint64]bool{{}, {}}
		for i := range sets {
			for n := range random.Uint64N(1000) {
				if random.IntN(300) == 0 {
					continue
				}
				for _, n := range []uint64{n, random.Uint64N(n + 70)} {
					if sets[i].add(n) == models[i][n] {
						t.Fatalf("seed %d: add(%d) is wrong", seed, n)
					}
					models[i][n] = true
				}
			}
		}
		var want int64
		for n := range models[0] {
			if !models[1][n] {
				want++
			}
		}
		if got := sets[0].missingFrom(&sets[1]); got != want {
			t.Fatalf("seed %d: %d missing, want %d", seed, got, want)
		}
	}
}
