package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestScheduleAgreesWithASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var s Schedule
	var model []timed
	var now command.Millis
	for step := range uint64(6000) {
		if step < 4000 {
			added := timed{anyItem(random, step+1), now + 1 + command.Millis(random.IntN(2000))}
			added.Deadline, added.Returns = command.Millis(random.IntN(3)), random.Uint32N(2)
			s.Add(&added.Item, added.due)
			i, _ := slices.BinarySearchFunc(model, added, compareTimed)
			model = slices.Insert(model, i, added)
		}
		now++
		for ; len(model) > 0 && model[0].due <= now; model = model[1:] {
			due := s.Due()
			if got, ok := s.Pop(now); !ok || got != model[0].Item || due != model[0].due {
				t.Fatalf("step %d: %+v at %d, want %+v", step, got, due, model[0])
			}
		}
		if _, early := s.Pop(now); early || s.Len() != len(model) {
			t.Fatalf("step %d: %d items, want %d", step, s.Len(), len(model))
		}
		if step%500 == 0 {
			s = reload(t, s.Freeze())
			if listed := len(slices.Collect(s.All())); listed != len(model) {
				t.Fatalf("step %d: %d listed, want %d", step, listed, len(model))
			}
		}
	}
}
