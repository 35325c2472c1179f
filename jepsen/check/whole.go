package check

import (
	"cmp"
	"fmt"

	"github.com/warren-broker/warren/jepsen/history"
)

// Whole finds fan-outs and transactions that took effect in part, confirmed or not.
var Whole = Checker{"whole", func(h history.History) (found []Finding) {
	if !drained(h) {
		return nil // Lost reports it
	}
	seen, arrived := delivered(h), map[history.Message]copyOf{}
	unit := func(op history.Op) history.Message { return cmp.Or(op.Commit, op.Message) }
	sent := h.Of(history.Publish)
	for _, op := range sent {
		for _, queue := range op.Targets {
			if c := (copyOf{queue, op.Message}); seen[c] {
				arrived[unit(op)] = c
			}
		}
	}
	for _, op := range sent {
		for _, queue := range op.Targets {
			c := copyOf{queue, op.Message}
			if other, begun := arrived[unit(op)]; begun && !seen[c] {
				found = append(found, finding(fmt.Sprintf("%v arrived without %v", other, c), op))
			}
		}
	}
	return found
}}

// Moved checks a queue whose messages are only ever acked in a transaction that
// also publishes a successor. So each must have exactly one.
func Moved(queue string) Checker {
	return Checker{"moved", func(h history.History) (found []Finding) {
		seen, successors := delivered(h), map[history.Message]history.History{}
		for _, op := range h.Of(history.Publish) {
			if op.Source != (history.Message{}) && seen[copyOf{op.Targets[0], op.Message}] {
				successors[op.Source] = append(successors[op.Source], op)
			}
		}
		complete := drained(h)
		for _, op := range h.Of(history.Deliver) {
			if op.Queue != queue || !seen[copyIn(op)] {
				continue
			}
			delete(seen, copyIn(op))
			if next := successors[op.Message]; len(next) > 1 || len(next) == 0 && complete {
				found = append(found, finding(fmt.Sprintf("%v was moved %d times", copyIn(op), len(next)), append(next, op)...))
			}
		}
		return found
	}}
}
