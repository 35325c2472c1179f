package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

// ClockFault is the name of the fault that moves wall clocks.
const ClockFault = "clock"

// stampError allows for the broker's whole milliseconds.
const stampError = 10 * time.Millisecond

// Early finds messages that arrived less than wait after they were sent. The broker
// measures the downtime of a whole cluster by the wall clock, so a round that both
// moves clocks and restarts nodes excuses the messages that lived through it.
func Early(wait time.Duration) Checker {
	return Checker{"early", func(h history.History) (found []Finding) {
		jumps := h.Of(history.Fault).Where(func(op history.Op) bool { return op.Name == ClockFault })
		starts := h.Of(history.Start)
		excuses := h.Of(history.Round).Where(func(round history.Op) bool {
			return overlaps(jumps, round.Start, round.End) && overlaps(starts, round.Start, round.End)
		})
		sent := publishes(h)
		for _, op := range h.Of(history.Deliver) {
			publish, known := sent[op.Message]
			if age := op.End - publish.Start; known && age < wait-stampError && !overlaps(excuses, publish.Start, op.End) {
				found = append(found, finding(fmt.Sprintf("%v arrived after %v, not %v", copyIn(op), rounded(age), wait), publish, op))
			}
		}
		return found
	}}
}

func overlaps(ops history.History, start, end time.Duration) bool {
	return slices.ContainsFunc(ops, func(op history.Op) bool { return op.Start <= end && start <= op.End })
}
