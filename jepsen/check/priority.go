package check

import (
	"fmt"
	"slices"

	"github.com/warren-broker/warren/jepsen/history"
)

// Priorities checks a queue with priorities that has one consumer at a time.
var Priorities = append(seeing(queuePerPriority, Order), priority)

func queuePerPriority(h history.History) history.History {
	sent := publishes(h)
	h = h.Of(history.Deliver)
	for i := range h {
		h[i].Queue += fmt.Sprint(" at priority ", sent[h[i].Message].Priority)
	}
	for _, publish := range sent {
		h = append(h, publish)
	}
	return h
}

// priority finds a delivery that passed over a more urgent message: one that was
// confirmed before the consumer was asked for, and that no consumer had had yet.
var priority = Checker{"priority", func(h history.History) (found []Finding) {
	sent, deliveries := publishes(h), h.Of(history.Deliver)
	firstAt := map[history.Message]int{}
	for i, op := range slices.Backward(deliveries) {
		firstAt[op.Message] = i
	}
	earliest := map[uint8]history.Op{} // by priority, among the publishes that are first delivered later
	for i, op := range slices.Backward(deliveries) {
		publish, known := sent[op.Message]
		if !known {
			continue
		}
		for _, urgent := range earliest {
			if urgent.Priority > publish.Priority && urgent.End < op.Start {
				text := fmt.Sprintf("%v came before the more urgent %v", copyIn(op), copyOf{op.Queue, urgent.Message})
				found = append(found, finding(text, publish, urgent, op))
				break
			}
		}
		other, rivalled := earliest[publish.Priority]
		if firstAt[op.Message] == i && publish.Outcome == history.OK && (!rivalled || publish.End < other.End) {
			earliest[publish.Priority] = publish
		}
	}
	return found
}}
