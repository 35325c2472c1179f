package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

type keyIn struct{ queue, key string }

// Deduplicated checks queues that take one message of each key within a window.
// A confirmed message may be missing only if another of its key arrived.
func Deduplicated(window time.Duration) []Checker {
	return append(seeing(withoutDropped, Lost), Unexpected, Unmarked, Returned, repeated(window))
}

func withoutDropped(h history.History) history.History {
	passed := passedByKey(h)
	return h.Where(func(op history.Op) bool {
		if op.Kind == history.Dropped {
			return false // the keys say which messages those are
		}
		return op.Kind != history.Publish || len(passed[keyIn{op.Targets[0], op.Key}]) == 0
	})
}

func repeated(window time.Duration) Checker {
	return Checker{"repeated", func(h history.History) (found []Finding) {
		passed, clock := passedByKey(h), clockOf(h)
		for _, op := range h.Of(history.Publish) {
			rivals := passed[keyIn{op.Targets[0], op.Key}]
			i := slices.IndexFunc(rivals, func(rival history.Op) bool { return rival.Message == op.Message })
			for _, rival := range rivals[:max(i, 0)] {
				if clock.within(window, min(rival.Start, rivals[i].Start), max(rival.End, rivals[i].End)) {
					found = append(found, finding(fmt.Sprintf("the key %s reached %s twice within %v", op.Key, op.Targets[0], window), rival, op))
				}
			}
		}
		return found
	}}
}

// passedByKey returns the publishes that were delivered, each ending when it is known to have taken effect.
func passedByKey(h history.History) map[keyIn]history.History {
	sent, passed := publishes(h), map[keyIn]history.History{}
	for _, op := range h.Of(history.Deliver) {
		publish, first := sent[op.Message]
		if !first {
			continue
		}
		delete(sent, op.Message)
		if publish.Outcome != history.OK || op.End < publish.End {
			publish.End = op.End
		}
		k := keyIn{op.Queue, publish.Key}
		passed[k] = append(passed[k], publish)
	}
	return passed
}
