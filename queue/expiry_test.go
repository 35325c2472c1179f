package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestTakeExpiredAgreesWithASlice(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ready, frozen Ready
		var model, frozenModel []Item
		var now command.Millis
		for number := range uint64(4000) {
			item := Item{Number: number + 1, Priority: uint8(random.IntN(2))}
			if random.IntN(4) > 0 {
				item.Deadline = now + 1 + command.Millis(random.IntN(1500))
			}
			ready.Push(&item)
			model = append(model, item)
			switch random.IntN(40) {
			case 0:
				first, second := ready.Pop(), Item{}
				if ready.Len() > 0 {
					second = ready.Pop()
				}
				ready.Return(&first)
				model = slices.DeleteFunc(model, func(i Item) bool { return i.Number == second.Number })
			case 1:
				frozen, frozenModel = ready.Freeze(), slices.Clone(model)
			case 2, 3:
				now += command.Millis(random.IntN(30))
				for len(ready.TakeExpired(now)) > 0 {
				}
				model = slices.DeleteFunc(model, func(i Item) bool { return i.Expired(now) })
				requireItems(t, &ready, model)
				requireItems(t, &frozen, frozenModel)
				if got, want := ready.NextDeadline(), firstDeadline(model); got != want {
					t.Fatalf("seed %d: the next deadline is %d, not %d", seed, got, want)
				}
			}
		}
	}
}

func requireItems(t *testing.T, r *Ready, want []Item) {
	t.Helper()
	got, _ := r.Between(0, 1<<62)
	if !slices.Equal(got, want) || r.Len() != len(want) {
		t.Fatalf("the queue lists %d items and counts %d, not %d", len(got), r.Len(), len(want))
	}
}
