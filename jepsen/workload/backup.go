package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	backupQueue = "backup"
	backupPause = 8 * time.Second
	keptBackups = 2

	restoreTime = 20 * time.Second
)

// archivist takes backups during the faults. At the end it restores some, on a machine that stands aside.
type archivist struct {
	Env
	aside Env
	taken int
	kept  []takenBackup // a fair sample
}

type takenBackup struct {
	op      history.Op
	content []byte
}

// backups works a queue with a backlog, of which each backup must hold a state that it had.
func backups(e Env) (Plan, error) {
	a := &archivist{Env: e, aside: e}
	var err error
	a.aside.Cluster, err = e.Lab.SetAside("r")
	reader := consumer{queue: backupQueue, backlog: 100}
	return Plan{
		Setup: func(ch *amqp.Channel) error { return declareQueues(ch, backupQueue) },
		Clients: []func(context.Context){
			e.client(publisher{key: backupQueue, targets: []string{backupQueue}, perSecond: 16}.run),
			e.client(reader.run), e.every(backupPause, a.take),
		},
		Finish:   inTurn(a.restoreAll, e.drain(reader)),
		Checkers: check.Messages(check.Restored, check.Traffic(history.Backup, 1)),
		Counted:  history.Publish, MinPerSecond: 1,
	}, err
}

func (a *archivist) take(ctx context.Context) error {
	op := history.Op{Kind: history.Backup, Outcome: history.OK, Start: a.now(), Channel: int(lastChannel.Add(1)), Queue: backupQueue}
	content, err := a.Cluster.Backup(ctx)
	if err != nil {
		return err
	}
	op.End = a.now()
	a.taken++
	if len(a.kept) < keptBackups {
		a.kept = append(a.kept, takenBackup{op, content})
	} else if i := rand.N(a.taken); i < keptBackups {
		a.kept[i] = takenBackup{op, content}
	}
	return nil
}

func (a *archivist) restoreAll(ctx context.Context) error {
	for len(a.kept) > 0 {
		backup := a.kept[0]
		found, err := a.restore(ctx, backup)
		if err != nil {
			return fmt.Errorf("restore the backup of %v: %w", backup.op.Start.Round(time.Millisecond), err)
		}
		for _, op := range append(found, backup.op) {
			a.record(op)
		}
		a.kept = a.kept[1:]
	}
	return nil
}

// restore returns the messages of the backup's queue. It leaves the machine stopped, as it finds it.
func (a *archivist) restore(ctx context.Context, backup takenBackup) (found []history.Op, err error) {
	ctx, cancel := context.WithTimeout(ctx, restoreTime)
	defer cancel()
	machine := a.aside.Cluster.Any()
	err = errors.Join(a.aside.Cluster.Restore(backup.content), machine.Resume())
	defer machine.Stop()
	if err == nil {
		err = lab.Retry(ctx, func() error { return Probe(machine) })
	}
	if err != nil {
		return nil, err
	}
	op := history.Op{Kind: history.Restored, Outcome: history.OK, Start: a.now(), Channel: backup.op.Channel, Queue: backupQueue}
	err = a.aside.WithChannel(func(ch *amqp.Channel) error {
		for {
			d, more, err := ch.Get(backupQueue, false)
			if err != nil || !more {
				return err
			}
			identify(&op, d)
			found = append(found, op)
		}
	})
	return found, err
}
