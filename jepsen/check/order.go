package check

import (
	"fmt"

	"github.com/warren-broker/warren/jepsen/history"
)

// Order checks queues that have one consumer at a time, which requeues only by closing.
// A message must precede the later ones of its channel, and all that were sent after its
// confirm. That holds for each consumer's deliveries, and for the first ones across consumers.
var Order = Checker{"order", func(h history.History) (found []Finding) {
	type reader struct {
		queue   string
		channel int // 0 for first deliveries
	}
	sent, seen := publishes(h), map[copyOf]bool{}
	sequences := map[reader]*sequence{}
	for _, op := range h.Of(history.Deliver) {
		publish, known := sent[op.Message]
		if !known {
			continue
		}
		readers := []reader{{op.Queue, op.Channel}}
		if !seen[copyIn(op)] {
			seen[copyIn(op)] = true
			readers = append(readers, reader{queue: op.Queue})
		}
		for _, r := range readers {
			if sequences[r] == nil {
				sequences[r] = &sequence{highest: map[int]history.Op{}}
			}
			if ahead, overtaken := sequences[r].add(publish); overtaken {
				text := fmt.Sprintf("%v came after the later %v", copyIn(op), copyOf{op.Queue, ahead.Message})
				found = append(found, finding(text, publish, ahead, op))
				break
			}
		}
	}
	return found
}}

// sequence sums up the publishes whose messages a reader has had.
type sequence struct {
	highest map[int]history.Op // by publishing channel
	newest  history.Op         // the one that started last
}

func (s *sequence) add(publish history.Op) (ahead history.Op, overtaken bool) {
	if last, ok := s.highest[publish.Message.Channel]; ok && last.Message.Number > publish.Message.Number {
		return last, true
	}
	if publish.Outcome == history.OK && publish.End < s.newest.Start {
		return s.newest, true
	}
	s.highest[publish.Message.Channel] = publish
	if publish.Start > s.newest.Start {
		s.newest = publish
	}
	return history.Op{}, false
}
