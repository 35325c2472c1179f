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
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	warmUp   = 3 * time.Second
	restTime = time.Second

	// upgradePercent of a half-upgraded run pass before the upgrade is finished.
	upgradePercent = 70

	// The clients rush from rushLead before a fault until as long after it.
	rushLead = 150 * time.Millisecond
)

// playRounds stops early if service does not return: more faults could then destroy a majority.
func (t *trial) playRounds(ctx context.Context, schedule *fault.Schedule) error {
	start := t.recorder.Now()
	end, upgradeAt := start+t.Length, start+t.Length*upgradePercent/100
	for next := start + warmUp; next < end || t.lab.In(lab.HalfUpgraded); next = t.recorder.Now() + restTime {
		round := slices.DeleteFunc(schedule.Next(), func(step fault.Step) bool { return !step.When.Holds(t.lab.Modes()) })
		if next >= upgradeAt && t.lab.In(lab.HalfUpgraded) {
			round = withUpgrade(round)
			end = max(end, next+restTime)
		}
		repairs, err := t.playRound(ctx, round, next, end)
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

// withUpgrade finishes the upgrade amid a round's faults, so that they may strike as the machine version rises.
func withUpgrade(round []fault.Step) []fault.Step {
	others := slices.DeleteFunc(round, func(step fault.Step) bool { return step.Layer == fault.FinishUpgrade.Layer })
	return append([]fault.Step{{Fault: fault.FinishUpgrade, Until: restTime}}, others...)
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
	return fault.Target{Cluster: sites[random.IntN(len(sites))], Rand: random, Lab: t.lab}
}

func (t *trial) sleepUntil(ctx context.Context, moment time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(moment - t.recorder.Now()):
	}
	return ctx.Err()
}
