package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren-broker/warren/jepsen/lab"
)

// attempt retries an operation, which the round's other faults may thwart, until it succeeds or stop is called.
func attempt(operation func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { _ = lab.Retry(ctx, func() error { return operation(ctx) }) }()
	return infallible(cancel)
}

func moveLeader(t Target) (Injury, error) {
	nodes := t.shuffled()
	heir := nodes[0]
	if heir == t.Leader() {
		heir = nodes[1]
	}
	return Injury{Note: fmt.Sprint("to ", heir), Heal: attempt(func(ctx context.Context) error { return t.MoveLeader(ctx, heir) })}, nil
}

// grow adds a member during the round, and removes one after it.
func grow(t Target) (Injury, error) {
	leaving := t.one()[0]
	joining, err := t.Grow()
	return Injury{
		Note: fmt.Sprintf("%v joins, then %v leaves", joining, leaving),
		Heal: infallible(func() {}),
		Repairs: []Repair{t.AllVote, func(ctx context.Context) error {
			defer leaving.Excuse()()
			if err := lab.Retry(ctx, func() error { return t.Remove(ctx, leaving) }); err != nil {
				return err
			}
			return t.Retire(leaving)
		}},
	}, err
}

// shrink tries to remove a member during the round, and adds one after it.
func shrink(t Target) (Injury, error) {
	leaving := t.one()[0]
	revoke := leaving.Excuse() // a removed node stops itself
	remove := func(ctx context.Context) error { return t.Remove(ctx, leaving) }
	return Injury{
		Note: fmt.Sprintf("%v leaves, then another joins", leaving),
		Heal: attempt(remove),
		Repairs: []Repair{remove, func(context.Context) error {
			defer revoke()
			_, err := t.Grow()
			return errors.Join(err, t.Retire(leaving))
		}},
	}, nil
}
