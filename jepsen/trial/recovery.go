package trial

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/jepsen/fault"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/workload"
)

// recoveryTime is how soon after healing every member must serve, vote and have the leader's state.
const recoveryTime = 30 * time.Second

func (t *trial) recoverService(ctx context.Context, repairs []fault.Repair) bool {
	ctx, cancel := context.WithTimeout(ctx, recoveryTime)
	defer cancel()
	op := history.Op{Kind: history.Recover, Start: t.recorder.Now()}
	var err error
	for _, repair := range repairs {
		if err == nil {
			err = lab.Retry(ctx, func() error { return repair(ctx) })
		}
	}
	if err == nil {
		err = t.awaitService(ctx)
	}
	if err != nil {
		t.say("service is not back: %v", err)
	} else {
		t.say("service is back after %.1fs", (t.recorder.Now() - op.Start).Seconds())
	}
	return t.conclude(op, err)
}

func (t *trial) awaitService(ctx context.Context) error {
	for _, c := range t.lab.Clusters() {
		var probes errgroup.Group
		for _, n := range c.Members() {
			probes.Go(func() error { return lab.Retry(ctx, func() error { return workload.Probe(n) }) })
		}
		if err := probes.Wait(); err != nil {
			return err
		}
		if err := lab.Retry(ctx, func() error { return c.AllVote(ctx) }); err != nil {
			return err
		}
		if err := lab.Retry(ctx, func() error { return c.RecordHashes(ctx) }); err != nil {
			return err
		}
		for _, n := range c.Members() {
			n.Acquit()
		}
	}
	return nil
}

// watchStalls measures how long the machine kept the suite itself from running,
// which tells a starved run from a slow broker. It excuses nothing.
func watchStalls() (longest func() time.Duration) {
	const beat = 50 * time.Millisecond
	var worst atomic.Int64
	go func() {
		for {
			before := time.Now()
			time.Sleep(beat)
			worst.Store(max(worst.Load(), int64(time.Since(before)-beat)))
		}
	}()
	return func() time.Duration { return time.Duration(worst.Load()) }
}
