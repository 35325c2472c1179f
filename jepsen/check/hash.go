package check

import (
	"fmt"
	"slices"

	"github.com/warren-broker/warren/jepsen/history"
)

// Sharded checks queues that share the messages of one exchange. Together they
// must behave as the one queue that the publishes have as their target.
func Sharded(target string) []Checker {
	pooled := func(h history.History) history.History {
		h = slices.Clone(h)
		for i := range h {
			h[i].Queue = target
		}
		return h
	}
	return append(seeing(pooled, Messages()...), sticky)
}

var sticky = Checker{"sticky", func(h history.History) (found []Finding) {
	sent, homes := publishes(h), map[string]history.Op{}
	for _, op := range h.Of(history.Deliver) {
		publish, known := sent[op.Message]
		switch home, settled := homes[publish.Key]; {
		case !known:
		case !settled:
			homes[publish.Key] = op
		case home.Queue != op.Queue:
			found = append(found, finding(fmt.Sprintf("the key %s went to both %s and %s", publish.Key, home.Queue, op.Queue), home, op))
		}
	}
	return found
}}
