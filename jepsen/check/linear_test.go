package check

import (
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestLinearizable(t *testing.T) {
	declare, remove, getNothing := did(history.Declare), did(history.Delete), did(history.Get)
	unsettled := about(history.Get, 1)

	accepts(t, Linearizable, publish(1).missing(), declare, publish(2), declare.counting(1), get(2), getNothing, remove, getNothing.missing())
	accepts(t, Linearizable, declare, publish(1), publish(2).early(), get(2), get(1))
	accepts(t, Linearizable, declare, publish(1).unknown(), getNothing, get(1))
	accepts(t, Linearizable, declare, publish(1), unsettled, getNothing, get(1))
	accepts(t, Linearizable, declare, publish(1), getNothing.unknown(), getNothing)

	for name, steps := range map[string][]step{
		"a declared queue is missing":   {declare, publish(1).missing()},
		"a deleted queue takes a write": {declare, remove, publish(1)},
		"a message outlives its queue":  {declare, publish(1), remove, declare, get(1)},
		"a get is stale":                {declare, publish(1), getNothing},
		"a count is stale":              {declare, publish(1), declare.counting(0)},
		"a get skips the head":          {declare, publish(1), publish(2), get(2)},
		"a settled get is undone":       {declare, publish(1), get(1), get(1)},
	} {
		t.Run(name, func(t *testing.T) { rejects(t, Linearizable, "no order", steps...) })
	}
}

// Overlapping publishes lead to a state for each of their orders.
func TestSearchDoesNotCompareEachStateWithAllOthers(t *testing.T) {
	steps := []step{did(history.Declare)}
	for number := 1; number <= 6; number++ {
		steps = append(steps, publish(number).early())
	}
	model, comparisons := queueModel, 0
	model.Equal = func(a, b any) bool {
		comparisons++
		return queueModel.Equal(a, b)
	}
	const orders = 720
	if legal := porcupine.CheckOperations(model, calls(historyOf(append(steps, get(7))...))); legal || comparisons > orders {
		t.Errorf("legal: %t, after %d comparisons", legal, comparisons)
	}
}
