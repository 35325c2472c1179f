package check

import (
	"fmt"
	"sort"

	"github.com/warren-broker/warren/jepsen/history"
)

// Retained checks topics whose value is the last message published. A delivery is a new subscriber's first of its topic.
var Retained = []Checker{unfinished, Unexpected, stale, absent}

// Every topic has a value from the start.
var absent = Checker{"lost", func(h history.History) (found []Finding) {
	for _, op := range h.Of(history.Absent) {
		found = append(found, finding(op.Queue+" had no retained message", op))
	}
	return found
}}

var stale = Checker{"stale", func(h history.History) (found []Finding) {
	sent, confirmed := publishes(h), map[string]history.History{}
	for _, op := range h.Of(history.Publish) {
		if op.Outcome == history.OK {
			confirmed[op.Targets[0]] = append(confirmed[op.Targets[0]], op)
		}
	}
	for _, read := range h.Of(history.Deliver) {
		value, known := sent[read.Message]
		if !known {
			continue
		}
		writes := confirmed[read.Queue]
		from := sort.Search(len(writes), func(i int) bool { return writes[i].End >= value.Start })
		for _, newer := range writes[from:] {
			if newer.End >= read.Start {
				break
			}
			if precedes(value, newer) {
				text := fmt.Sprintf("%v was retained after %v had replaced it", copyIn(read), copyOf{read.Queue, newer.Message})
				found = append(found, finding(text, value, newer, read))
				break
			}
		}
	}
	return found
}}

// precedes tells whether one publish must have taken effect before another, if it did at all.
func precedes(a, b history.Op) bool {
	if a.Message.Channel == b.Message.Channel {
		return a.Message.Number < b.Message.Number
	}
	return a.Outcome == history.OK && a.End < b.Start
}
