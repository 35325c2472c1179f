// Package trial does one run: it founds a cluster, loads it, breaks it in rounds, and judges the history.
//
// It may import every other package of the suite.
package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/jepsen/fault"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/report"
	"github.com/warren-broker/warren/jepsen/workload"
)

const (
	foundingTime = time.Minute
	drainTime    = time.Minute

	secondSiteNodes = 3
)

// Spec describes a run.
type Spec struct {
	Seed              uint64
	Nodes             int
	Length            time.Duration
	Slowdown          int      // of the clients between faults; 1 for none
	Faults, Workloads []string // nil for all that have a place in the modes
	Modes             []lab.Mode

	Binary         string
	ClockBinary    string // without it, no clocks are moved
	ReleasedBinary string // for the mode lab.HalfUpgraded
	Dir            string // for the history, the logs and the page
}

type trial struct {
	Spec
	progress io.Writer
	recorder *history.Recorder
	lab      *lab.Lab
	pace     *workload.Pace
	loads    []load
}

type load struct {
	workload.Env
	workload.Plan
}

// Run must be called inside lab.Enclose. An error is the suite's own, and says nothing of the broker.
func Run(ctx context.Context, spec Spec, progress io.Writer) (result Result, err error) {
	t := &trial{Spec: spec, progress: progress, recorder: history.NewRecorder(), pace: workload.NewPace(spec.Slowdown)}
	t.lab, err = lab.Open(lab.Config{
		Binary: spec.Binary, ClockBinary: spec.ClockBinary, ReleasedBinary: spec.ReleasedBinary,
		Modes: spec.Modes, LogDir: spec.Dir, Recorder: t.recorder,
	})
	if err != nil {
		return result, err
	}
	longestStall := watchStalls()
	err = t.prepare(ctx)
	if err == nil {
		err = t.exercise(ctx)
	}
	activity := t.lab.Close()
	h := t.recorder.History()
	page := report.Page{History: h, Verdict: "no verdict"}
	err = errors.Join(err, ctx.Err())
	if err == nil {
		result = t.judge(h)
		result.Activity, result.Stall = activity, longestStall()
		page.Verdict, page.Details = result.String(), result.Details()
	}
	return result, errors.Join(err, h.Save(filepath.Join(spec.Dir, "history.jsonl.gz")), page.Save(filepath.Join(spec.Dir, "index.html")))
}

func (t *trial) say(format string, args ...any) {
	fmt.Fprintf(t.progress, "%6.1fs %s\n", t.recorder.Now().Seconds(), fmt.Sprintf(format, args...))
}

func (t *trial) prepare(ctx context.Context) error {
	cluster, err := t.lab.Found("a", t.Nodes)
	if err != nil {
		return err
	}
	if t.lab.In(lab.TwoSites) {
		if _, err := t.lab.Found(workload.SecondSite, secondSiteNodes); err != nil {
			return err
		}
	}
	for _, w := range workload.Select(t.Workloads, t.Modes) {
		env := workload.Env{Name: w.Name, Lab: t.lab, Cluster: cluster, Recorder: t.recorder, Pace: t.pace}
		plan, err := w.Plan(env)
		if err != nil {
			return fmt.Errorf("plan %s: %w", w.Name, err)
		}
		t.loads = append(t.loads, load{env, plan})
	}
	ctx, cancel := context.WithTimeout(ctx, foundingTime)
	defer cancel()
	if err := t.awaitService(ctx); err != nil {
		return fmt.Errorf("found the cluster: %w", err)
	}
	var setups errgroup.Group
	for _, l := range t.loads {
		if l.Setup == nil {
			continue
		}
		setups.Go(func() error {
			if err := lab.Retry(ctx, func() error { return l.WithChannel(l.Setup) }); err != nil {
				return fmt.Errorf("set up %s: %w", l.Name, err)
			}
			return nil
		})
	}
	if err := setups.Wait(); err != nil {
		return err
	}
	t.say("the nodes serve %d workloads", len(t.loads))
	return nil
}

func (t *trial) exercise(ctx context.Context) error {
	loaded, stopClients := context.WithCancel(ctx)
	defer stopClients()
	var clients sync.WaitGroup
	for _, l := range t.loads {
		for _, client := range l.Clients {
			clients.Go(func() { client(loaded) })
		}
	}
	faults := slices.DeleteFunc(fault.Select(t.Faults), func(f fault.Fault) bool {
		return f.Layer == fault.Clocks && t.ClockBinary == "" || !f.When.Holds(t.Modes) && !f.When.Holds(t.finalModes())
	})
	if len(faults) == 0 {
		return errors.New("none of the chosen faults applies to these modes")
	}
	if err := t.playRounds(ctx, fault.NewSchedule(t.Seed, faults)); err != nil {
		return err
	}
	stopClients()
	clients.Wait()
	if t.lab.In(lab.Restore) {
		t.replaceByBackup(ctx)
	}
	t.drain(ctx)
	return nil
}

// finalModes are those in force at the end of the run.
func (t *trial) finalModes() []lab.Mode {
	return slices.DeleteFunc(slices.Clone(t.Modes), func(mode lab.Mode) bool { return mode == lab.HalfUpgraded })
}

// conclude records an operation of the suite's own, and tells whether it succeeded.
func (t *trial) conclude(op history.Op, err error) bool {
	op.Outcome = history.OK
	if err != nil {
		op.Outcome, op.Note = history.Failed, err.Error()
	}
	t.recorder.Add(op)
	return err == nil
}
