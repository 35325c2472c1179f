package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/overlay"
	"github.com/warren-broker/warren/jepsen/trial"
)

// minClockLength spares short runs the build for clock jumps, which compiles nearly every package again.
const minClockLength = time.Minute

// bench has what the runs of one command share.
type bench struct {
	settings
	root     string // of the module
	results  string
	binaries string // copies, so that a build during a run changes nothing
	released string // empty until it is built
}

func openBench(chosen settings) (*bench, error) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return nil, errors.New("the fault suite needs root on Linux, for namespaces and loop devices")
	}
	for _, tool := range lab.Tools {
		if _, err := exec.LookPath(tool); err != nil {
			return nil, fmt.Errorf("%w; on Debian, install %s", err, lab.Packages)
		}
	}
	root, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	broker, err := os.ReadFile(filepath.Join(root, "bin", "warren"))
	if err != nil {
		return nil, fmt.Errorf("%w; run make jepsen in the module's root", err)
	}
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	b := &bench{settings: chosen, root: root}
	b.results = filepath.Join(root, "jepsen", "results", fmt.Sprintf("%s-%d", time.Now().Format("20060102-150405"), os.Getpid()))
	b.binaries = filepath.Join(b.results, "bin")
	if err := os.MkdirAll(b.binaries, 0o755); err != nil {
		return nil, err
	}
	return b, errors.Join(os.WriteFile(b.binary("warren"), broker, 0o755), os.WriteFile(b.binary("jepsen"), self, 0o755))
}

func (b *bench) close() { _ = os.RemoveAll(b.binaries) } // what stays behind is ignored by git

func (b *bench) binary(name string) string { return filepath.Join(b.binaries, name) }

// spec gives odd seeds five nodes, unless a size is set.
func (b *bench) spec(seed uint64, length time.Duration) trial.Spec {
	return trial.Spec{
		Seed: seed, Nodes: cmp.Or(b.nodes, 3+2*int(seed%2)), Length: cmp.Or(b.length, length), Slowdown: 1,
		Faults: b.faults, Workloads: b.workloads, Modes: b.modes,
		Binary: b.binary("warren"), Dir: filepath.Join(b.results, fmt.Sprint("seed-", seed)),
	}
}

// supply builds the further brokers that a run calls for.
func (b *bench) supply(ctx context.Context, spec *trial.Spec) error {
	if slices.Contains(spec.Modes, lab.HalfUpgraded) {
		return b.supplyRelease(spec) // whose clock cannot be moved
	}
	return b.supplyClock(ctx, spec)
}

func (b *bench) supplyRelease(spec *trial.Spec) (err error) {
	if b.released == "" {
		fmt.Println("building the released broker from git's history")
		b.released, err = testcluster.BuildReleased(b.binaries)
	}
	spec.ReleasedBinary = b.released
	return err
}

// supplyClock builds the broker whose clock can be moved, if the run calls for it.
func (b *bench) supplyClock(ctx context.Context, spec *trial.Spec) error {
	if !slices.Contains(spec.Faults, check.ClockFault) && (spec.Faults != nil || spec.Length < minClockLength) {
		return nil
	}
	spec.ClockBinary = b.binary("warren-clock")
	if _, err := os.Stat(spec.ClockBinary); err == nil {
		return nil
	}
	fmt.Println("building a broker whose clock can be moved")
	patches, err := overlay.Clock(ctx)
	if err != nil {
		return err
	}
	return overlay.Build(ctx, b.root, spec.ClockBinary, patches)
}
