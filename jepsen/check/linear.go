package check

import (
	"hash/maphash"
	"maps"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/warren-broker/warren/jepsen/history"
)

// Linearizable checks each queue's declares, deletes, publishes and gets against a
// sequential queue. The search is exponential, so a queue should see only some dozens.
var Linearizable = Checker{"linearizable", func(h history.History) (found []Finding) {
	byQueue := map[string]history.History{}
	for _, op := range h {
		if op.Queue != "" && op.Outcome != history.Failed {
			byQueue[op.Queue] = append(byQueue[op.Queue], op)
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(byQueue)) {
		if !porcupine.CheckOperations(queueModel, calls(byQueue[queue])) {
			found = append(found, finding("no order of the operations on "+queue+" explains their answers", byQueue[queue]...))
		}
	}
	return found
}}

// call is an operation, or the return of the message that an unsettled get took.
type call struct {
	history.Op
	id      int
	requeue bool
}

// calls leaves what is in doubt open for ever: placed last, it has no effect on any answer.
func calls(ops history.History) (all []porcupine.Operation) {
	for i, op := range ops {
		end := int64(op.End)
		if op.Outcome == history.Unknown {
			end = math.MaxInt64
		}
		all = append(all, porcupine.Operation{Input: call{Op: op, id: i + 1}, Call: int64(op.Start), Return: end})
		took := op.Outcome == history.Unknown || op.Message != history.Message{}
		if op.Kind == history.Get && took && !op.Settled {
			all = append(all, porcupine.Operation{Input: call{id: i + 1, requeue: true}, Call: int64(op.Start), Return: math.MaxInt64})
		}
	}
	return all
}

type modelQueue struct {
	exists  bool
	entries []modelEntry
}

type modelEntry struct {
	message history.Message
	holder  int // the unsettled get, or 0 when the message is ready
}

var queueModel = porcupine.Model{
	Init: func() any { return modelQueue{} },
	Step: func(state, input, _ any) (bool, any) {
		q, c := state.(modelQueue), input.(call)
		q.entries = slices.Clone(q.entries)
		agrees := q.apply(c)
		return agrees || c.Outcome == history.Unknown, q
	},
	Equal: func(a, b any) bool {
		p, q := a.(modelQueue), b.(modelQueue)
		return p.exists == q.exists && slices.Equal(p.entries, q.entries)
	},
	// Without this, each state is compared with all that the same calls have led to in other orders.
	Hash: func(state any) uint64 {
		var hash maphash.Hash
		hash.SetSeed(modelSeed)
		for _, e := range state.(modelQueue).entries {
			maphash.WriteComparable(&hash, e)
		}
		return hash.Sum64()
	},
}

var modelSeed = maphash.MakeSeed()

// apply performs a call, and tells whether its answer was the right one.
func (q *modelQueue) apply(c call) bool {
	switch {
	case c.requeue:
		if i := q.heldBy(c.id); i >= 0 {
			q.entries[i].holder = 0
		}
		return true
	case c.Kind == history.Declare:
		q.exists = true
		return c.Count == q.ready()
	case c.Kind == history.Delete:
		*q = modelQueue{}
		return true
	case !q.exists:
		return c.Missing
	case c.Kind == history.Publish:
		q.entries = append(q.entries, modelEntry{message: c.Message})
		return !c.Missing
	}
	var head history.Message
	if i := q.heldBy(0); i >= 0 {
		head, q.entries[i].holder = q.entries[i].message, c.id
		if c.Settled {
			q.entries = slices.Delete(q.entries, i, i+1)
		}
	}
	return !c.Missing && !c.Damaged && c.Message == head
}

func (q *modelQueue) heldBy(holder int) int {
	return slices.IndexFunc(q.entries, func(e modelEntry) bool { return e.holder == holder })
}

func (q *modelQueue) ready() (count int) {
	for _, e := range q.entries {
		if e.holder == 0 {
			count++
		}
	}
	return count
}
