// Package check finds violations in a history.
//
// A checker reports only what no timing and no resolution of the unknown
// outcomes can explain. It may import history.
package check

import (
	"fmt"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

// Checker tests one promise.
type Checker struct {
	Name string
	Find func(history.History) []Finding
}

// Finding is one breach, with the operations that show it.
type Finding struct {
	Text     string          `json:"text"`
	Evidence history.History `json:"evidence,omitempty"`
}

func finding(text string, evidence ...history.Op) Finding {
	return Finding{Text: text, Evidence: evidence}
}

// Messages is what every workload that publishes and consumes must keep, followed by more.
func Messages(more ...Checker) []Checker {
	return append([]Checker{Lost, Unexpected, Unmarked, Returned}, more...)
}

// seeing runs checkers on a changed view of the history.
func seeing(view func(history.History) history.History, checkers ...Checker) (changed []Checker) {
	for _, c := range checkers {
		changed = append(changed, Checker{c.Name, func(h history.History) []Finding { return c.Find(view(h)) }})
	}
	return changed
}

// Traffic fails a run that confirmed too little to show anything.
func Traffic(kind history.Kind, minimum int) Checker {
	return Checker{"traffic", func(h history.History) []Finding {
		if count := h.Confirmed(kind); count < minimum {
			return []Finding{finding(fmt.Sprintf("%d %s operations were confirmed, and %d are needed", count, kind, minimum))}
		}
		return nil
	}}
}

// copyOf is a message in one queue.
type copyOf struct {
	queue   string
	message history.Message
}

func copyIn(op history.Op) copyOf { return copyOf{op.Queue, op.Message} }

func (c copyOf) String() string {
	return fmt.Sprintf("message %d/%d in %s", c.message.Channel, c.message.Number, c.queue)
}

func publishes(h history.History) map[history.Message]history.Op {
	byMessage := map[history.Message]history.Op{}
	for _, op := range h.Of(history.Publish) {
		byMessage[op.Message] = op
	}
	return byMessage
}

func delivered(h history.History) map[copyOf]bool {
	seen := map[copyOf]bool{}
	for _, op := range h.Of(history.Deliver) {
		seen[copyIn(op)] = true
	}
	return seen
}

// drained tells whether a message's absence from the history means that the broker lacks it.
func drained(h history.History) bool { return h.Confirmed(history.Drained) > 0 }

func rounded(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
