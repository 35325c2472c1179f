package check

import (
	"fmt"

	"github.com/warren-broker/warren/jepsen/history"
)

// Exclusive finds exclusive queues that had two owners at once, or outlived their owner.
var Exclusive = Checker{"exclusive", func(h history.History) (found []Finding) {
	previous := map[string]history.Op{}
	for _, op := range h {
		switch {
		case op.Kind == history.Hold:
			if other, ok := previous[op.Queue]; ok && op.Start < other.End {
				found = append(found, finding(op.Queue+" had two owners at once", other, op))
			}
			previous[op.Queue] = op
		case op.Kind == history.Declare && op.Outcome == history.OK && op.Count > 0:
			found = append(found, finding(fmt.Sprintf("the new owner of %s found %d messages of an earlier one", op.Queue, op.Count), op))
		case op.Kind == history.Reclaim && op.Outcome != history.OK:
			found = append(found, finding(op.Queue+" stayed locked after all its owners had gone", op))
		}
	}
	return found
}}
