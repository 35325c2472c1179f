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

// Early finds messages that arrived before their wait was over.
var Early = Checker{"early", func(h history.History) (found []Finding) {
	sent, clock := publishes(h), clockOf(h)
	for _, op := range h.Of(history.Deliver) {
		if publish, known := sent[op.Message]; known && clock.within(publish.Wait, publish.Start, op.End) {
			text := fmt.Sprintf("%v arrived after %v, not %v", copyIn(op), rounded(op.End-publish.Start), rounded(publish.Wait))
			found = append(found, finding(text, publish, op))
		}
	}
	return found
}}

// Backoff finds messages that came back less than wait after a committed requeue. A
// delivery to another channel that was already consuming may be an old one that was held up.
func Backoff(wait time.Duration) Checker {
	return Checker{"backoff", func(h history.History) (found []Finding) {
		requeues, clock := map[copyOf]history.History{}, clockOf(h)
		for _, op := range h.Of(history.Requeue) {
			if op.Outcome == history.OK {
				requeues[copyIn(op)] = append(requeues[copyIn(op)], op)
			}
		}
		for _, op := range h.Of(history.Deliver) {
			for _, requeue := range requeues[copyIn(op)] {
				follows := requeue.Start < op.Start || requeue.Channel == op.Channel && requeue.Start < op.End
				if follows && clock.within(wait, requeue.Start, op.End) {
					text := fmt.Sprintf("%v was retried after %v, not %v", copyIn(op), rounded(op.End-requeue.Start), wait)
					found = append(found, finding(text, requeue, op))
				}
			}
		}
		return found
	}}
}

// brokerClock never runs fast, but for one case. The downtime of a whole cluster is measured
// by the wall clock, so time may leap in a round that both moves clocks and restarts nodes.
type brokerClock struct{ leaps history.History }

func clockOf(h history.History) brokerClock {
	jumps := h.Of(history.Fault).Where(func(op history.Op) bool { return op.Name == ClockFault })
	starts := h.Of(history.Start)
	return brokerClock{h.Of(history.Round).Where(func(round history.Op) bool {
		return overlaps(jumps, round.Start, round.End) && overlaps(starts, round.Start, round.End)
	})}
}

// within tells whether the broker must have counted less than limit from start to end.
func (c brokerClock) within(limit, start, end time.Duration) bool {
	return end-start < limit-stampError && !overlaps(c.leaps, start, end)
}

func overlaps(ops history.History, start, end time.Duration) bool {
	return slices.ContainsFunc(ops, func(op history.Op) bool { return op.Start <= end && start <= op.End })
}
