package simulation

import (
	"context"
	"math/rand/v2"
	"time"
)

// dice makes one actor's choices. Each has its own, so that the order in which
// goroutines run does not change what the others choose.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) split() dice { return newDice(d.Uint64()) }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)+1))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// pause tells whether ctx is still live after the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
