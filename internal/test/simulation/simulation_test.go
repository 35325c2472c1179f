// The post-quantum half of each handshake would take a sixth of a run's processor time.
//go:debug tlsmlkem=0

package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	duration  = flag.Duration("duration", 0, "simulate seed after seed for this long, in real time")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	sameSeed  = flag.Bool("same-seed", false, "repeat the first seed")
	debugLog  = flag.Bool("debug-log", false, "put the nodes' debug messages in the history, with raft's")
)

const (
	// quickSeeds are run without a duration.
	quickSeeds = 5

	// manySeeds are sure to have every kind of event among them.
	manySeeds = 100

	// hangTimeout is in real time, of which a run takes about a second.
	hangTimeout = 2 * time.Minute
)

func TestSimulation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is small, and turns over fast
	began, seeds, simulated, counts := time.Now(), 0, time.Duration(0), map[string]int{}
	for seed := *firstSeed; !t.Failed() && (time.Since(began) < *duration || *duration == 0 && seeds < quickSeeds); seeds++ {
		result := runPlan(t, newPlan(seed))
		simulated += result.simulated
		for what, n := range result.counts {
			counts[what] += n
		}
		if !*sameSeed {
			seed++
		}
	}
	t.Logf("%d seeds from %d: %v simulated in %v", seeds, *firstSeed, simulated.Round(time.Second), time.Since(began).Round(time.Second))
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%9d %s", counts[what], what)
	}
	needed := []string{"messages confirmed", "faults", "snapshots"}
	if seeds >= manySeeds && !*sameSeed {
		needed = append(needed, "crashes", "resizes", "disks replaced", "snapshots installed")
	}
	for _, what := range needed {
		if counts[what] == 0 && !t.Failed() {
			t.Errorf("the runs show nothing, as they had no %s", what)
		}
	}
}

func TestAClusterFormsAndServesOnASlowNetwork(t *testing.T) {
	for _, nodes := range []int{3, 5} {
		for _, latency := range []time.Duration{100 * time.Millisecond, 250 * time.Millisecond, 400 * time.Millisecond} {
			t.Run(fmt.Sprint(nodes, " nodes, ", latency, " each way"), func(t *testing.T) {
				runPlan(t, plan{Seed: *firstSeed, Nodes: nodes, LeastLatency: latency, MostLatency: latency, PublishInterval: time.Second, SegmentBytes: 128 << 10})
			})
		}
	}
}

// runPlan fails the test with the history of a run that finds something. After a
// panic, the history is left in the temporary folder, in a file named for the seed.
func runPlan(t *testing.T, p plan) (result outcome) {
	t.Helper()
	file, err := os.CreateTemp("", fmt.Sprintf("warren-simulation-%d-*.txt", p.Seed))
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(hangTimeout, func() {
		debug.SetTraceback("all")
		panic("virtual time stands still: look for a goroutine that spins, or waits for a sync.Mutex. The history is in " + file.Name())
	})
	defer hung.Stop()
	inBubble(t, func() { result = simulate(p, file) })
	if len(result.findings) > 0 {
		history, _ := os.ReadFile(file.Name()) // the findings matter more
		t.Errorf("the history of seed %d:\n%s\nseed %d has found: %s", p.Seed, history, p.Seed, strings.Join(result.findings, "\n"))
	}
	_ = file.Close()
	_ = os.Remove(file.Name())
	return result
}

// inBubble puts up with goroutines that are left waiting at the end. A node whose
// disk has failed leaves some of raft's, since its process is about to exit.
func inBubble(t *testing.T, run func()) {
	finished := false
	defer func() {
		if finished {
			_ = recover()
		}
	}()
	synctest.Test(t, func(*testing.T) {
		run()
		finished = true
	})
}
