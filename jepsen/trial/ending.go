package trial

import (
	"context"
	"fmt"
	"sync"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/fault"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/workload"
)

// replaceByBackup leaves the workloads nothing to drain but what a backup has kept.
func (t *trial) replaceByBackup(ctx context.Context) {
	t.say("restoring the cluster from a backup")
	cluster := t.lab.Clusters()[0]
	var backup []byte
	t.recoverService(ctx, []fault.Repair{
		func(ctx context.Context) (err error) {
			backup, err = cluster.Backup(ctx)
			return err
		},
		func(context.Context) error { return cluster.Restore(backup) },
	})
}

func (t *trial) drain(ctx context.Context) {
	t.say("draining")
	limited, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	var drains sync.WaitGroup
	for _, l := range t.loads {
		if l.Finish != nil {
			drains.Go(func() {
				op := history.Op{Workload: l.Name, Kind: history.Drained, Start: t.recorder.Now()}
				t.conclude(op, lab.Retry(limited, func() error { return l.Finish(limited) }))
			})
		}
	}
	drains.Wait()
	if limited.Err() == nil {
		t.recoverService(ctx, []fault.Repair{t.recordDrops})
	}
}

// recordDrops enters every queue's counts of drops, each under the workload that asked for it.
func (t *trial) recordDrops(ctx context.Context) error {
	var queues []workload.QueueState
	for _, c := range t.lab.Clusters() {
		more, err := workload.ListQueues(ctx, c)
		if err != nil {
			return fmt.Errorf("count the drops: %w", err)
		}
		queues = append(queues, more...)
	}
	for _, q := range queues {
		for reason, count := range q.Dropped {
			if count > 0 {
				t.conclude(history.Op{Workload: t.askedBy(q.Name, reason), Kind: history.Dropped, Start: t.recorder.Now(), Queue: q.Name, Name: reason, Count: count}, nil)
			}
		}
	}
	return nil
}

func (t *trial) askedBy(queue, reason string) (workload string) {
	for _, l := range t.loads {
		if l.Drops[queue] == reason {
			return l.Name
		}
	}
	return check.Unasked
}
