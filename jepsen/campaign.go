package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/trial"
	"github.com/warren-broker/warren/jepsen/workload"
)

const (
	campaignLength    = 3 * time.Minute
	campaignWorkloads = 10

	// The clients of a campaign rest longer between faults, so that its runs do not starve each other.
	campaignSlowdown = 2

	// fullLoadJobs is how many runs one at full load counts as.
	fullLoadJobs = 3
)

// campaignModes are dealt in turn. Their number is odd, so each meets both sizes of cluster, and it
// is above the number of runs side by side, so that only one of those is at full load.
var campaignModes = [][]lab.Mode{
	{lab.FullLoad},
	{},
	{lab.HalfUpgraded},
	{lab.TLS},
	{lab.TwoSites},
	{lab.Restore},
	{lab.HalfUpgraded, lab.TLS, lab.Restore},
	{},
	{lab.TwoSites, lab.TLS},
	{lab.Restore},
	{lab.HalfUpgraded, lab.TwoSites},
}

func modesOf(seed uint64) []lab.Mode { return campaignModes[seed%uint64(len(campaignModes))] }

// workloadsOf keeps a run light enough for many to share a machine. It has the workloads that its modes
// are for, the first one, whose backlog stirs the storage, and others at random.
func workloadsOf(seed uint64, modes []lab.Mode) (names []string) {
	var others []string
	for i, w := range workload.Select(nil, modes) {
		if i == 0 || w.When.Only != "" {
			names = append(names, w.Name)
		} else {
			others = append(others, w.Name)
		}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return append(names, others[:campaignWorkloads-len(names)]...)
}

// campaignSpec lets the seed choose what the settings leave open.
func (b *bench) campaignSpec(seed uint64) trial.Spec {
	spec := b.spec(seed, campaignLength)
	spec.Slowdown = campaignSlowdown
	if b.modes == nil && b.workloads == nil && b.faults == nil {
		spec.Modes = modesOf(seed)
	}
	if b.nodes == 0 && slices.Contains(spec.Modes, lab.TwoSites) {
		spec.Nodes = 3 // eight nodes would need more than a run's share of the processors
	}
	if b.workloads == nil {
		spec.Workloads = workloadsOf(seed, spec.Modes)
	}
	return spec
}

// runCampaign runs consecutive seeds side by side. It goes on after a failure, to show how common that is.
func runCampaign(ctx context.Context, b *bench) (string, bool, error) {
	specs := make([]trial.Spec, b.runs)
	for i := range specs {
		specs[i] = b.campaignSpec(b.seed + uint64(i))
		if err := b.supply(ctx, &specs[i]); err != nil {
			return "", false, err
		}
	}
	fmt.Printf("%d runs of %v from seed %d, %d at a time; results in %s\n", b.runs, specs[0].Length, b.seed, b.jobs, b.results)
	var (
		runs   sync.WaitGroup
		mu     sync.Mutex
		total  trial.Counts
		passes int
	)
	room := semaphore.NewWeighted(int64(b.jobs))
	for _, spec := range specs {
		jobs := int64(1)
		if slices.Contains(spec.Modes, lab.FullLoad) {
			jobs = int64(min(fullLoadJobs, b.jobs))
		}
		if room.Acquire(ctx, jobs) != nil {
			break
		}
		runs.Go(func() {
			defer room.Release(jobs)
			result, err := b.launch(ctx, spec, io.Discard)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				fmt.Println("ERROR", err)
				return
			}
			total.Add(result.Counts)
			fmt.Printf("%s%v\n", result.Details(), result)
			if result.Passed() {
				passes++
			} else {
				fmt.Println("  to repeat:", repeatCommand(spec))
			}
		})
	}
	runs.Wait()
	passed := passes == b.runs
	if b.faults == nil && b.workloads == nil && tooCalm(total) {
		passed = false
		fmt.Println("violation: the runs must have elections, snapshots, installs and deleted segments")
	}
	return fmt.Sprintf("%s runs=%d passed=%d %v", trial.Word(passed), b.runs, passes, total), passed, context.Cause(ctx)
}

// tooCalm tells whether the usual faults and workloads had the time to stir the storage, and did not.
func tooCalm(total trial.Counts) bool {
	return total.Length >= 5*time.Minute && min(total.Elections, total.Snapshots, total.Installs, total.DeletedSegments) == 0
}
