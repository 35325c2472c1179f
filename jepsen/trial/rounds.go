package trial

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warren-broker/warren/jepsen/fault"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	warmUp   = 3 * time.Second
	restTime = time.Second

	// The clients rush from rushLead before a fault until as long after it.
	rushLead = 150 * time.Millisecond
)

// playRounds stops early if service does not return: more faults could then destroy a majority.
func (t *trial) playRounds(ctx context.Context, schedule *fault.Schedule) error {
	end := t.recorder.Now() + t.Length
	for next := t.recorder.Now() + warmUp; next < end; next = t.recorder.Now() + restTime {
		repairs, err := t.playRound(ctx, schedule.Next(), next, end)
		if err != nil {
			return err
		}
		recovered := t.recoverService(ctx, repairs)
		t.conclude(history.Op{Kind: history.Round, Start: next}, nil)
		if !recovered {
			return ctx.Err()
		}
	}
	return t.sleepUntil(ctx, end)
}

// event is the start or the end of a step.
type event struct {
	at     time.Duration
	step   int
	starts bool
}

// events cuts a round short at the end of the run.
func events(round []fault.Step, start, end time.Duration) (all []event) {
	for i, step := range round {
		if start+step.From < end {
			all = append(all, event{start + step.From, i, true}, event{min(start+step.Until, end), i, false})
		}
	}
	slices.SortStableFunc(all, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	return all
}

func (t *trial) playRound(ctx context.Context, round []fault.Step, start, end time.Duration) (repairs []fault.Repair, err error) {
	injuries, ops := make([]fault.Injury, len(round)), make([]history.Op, len(round))
	for _, e := range events(round, start, end) {
		step, injury, op := round[e.step], &injuries[e.step], &ops[e.step]
		if e.starts && t.sleepUntil(ctx, e.at-rushLead) == nil {
			t.pace.Rush(2 * rushLead)
		}
		if err := t.sleepUntil(ctx, e.at); err != nil {
			return nil, err
		}
		if e.starts {
			*op = history.Op{Kind: history.Fault, Name: step.Name, Start: t.recorder.Now()}
			*injury, err = step.Inject(t.target(step.Seed))
			if err != nil {
				return nil, fmt.Errorf("inject %s: %w", step.Name, err)
			}
			op.Note = injury.Note
			t.say("%s: %s", step.Name, injury.Note)
			continue
		}
		if err := injury.Heal(); err != nil {
			return nil, fmt.Errorf("heal %s: %w", step.Name, err)
		}
		t.conclude(*op, nil)
		t.say("%s ends", step.Name)
		repairs = append(repairs, injury.Repairs...)
	}
	return repairs, nil
}

func (t *trial) target(seed uint64) fault.Target {
	random, sites := rand.New(rand.NewPCG(seed, 0)), t.lab.Clusters()
	return fault.Target{Cluster: sites[random.IntN(len(sites))], Rand: random, Sites: sites}
}

func (t *trial) sleepUntil(ctx context.Context, moment time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(moment - t.recorder.Now()):
	}
	return ctx.Err()
}
