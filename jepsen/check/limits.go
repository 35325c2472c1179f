package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

// Length finds queues that were seen with more than limit ready messages.
func Length(limit int) Checker {
	return Checker{"length", func(h history.History) (found []Finding) {
		for _, op := range h.Of(history.Measure) {
			if op.Outcome == history.OK && op.Count > limit {
				found = append(found, finding(fmt.Sprintf("%s had %d messages, and may have %d", op.Queue, op.Count, limit), op))
			}
		}
		return found
	}}
}

// Rate finds stretches in which more publishes were confirmed than perSecond allows. A second's worth may come at once.
func Rate(perSecond int) Checker {
	const longestStretchSeconds = 20
	return Checker{"rate", func(h history.History) (found []Finding) {
		sent, clock := h.Where(func(op history.Op) bool { return op.Confirms(history.Publish) > 0 }), clockOf(h)
		slices.SortStableFunc(sent, func(a, b history.Op) int { return cmp.Compare(a.Start, b.Start) })
		for i, first := range sent {
			end := first.End
			for before, last := range sent[i:min(len(sent), i+longestStretchSeconds*perSecond)] {
				end = max(end, last.End)
				count := before + 1
				if needed := time.Duration(count-perSecond) * time.Second / time.Duration(perSecond); clock.within(needed, first.Start, end) {
					text := fmt.Sprintf("%d publishes took %v, and need %v at %d a second", count, rounded(end-first.Start), needed, perSecond)
					found = append(found, finding(text, first, last))
					break
				}
			}
		}
		return found
	}}
}
