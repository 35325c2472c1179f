package check

import (
	"fmt"

	"github.com/warren-broker/warren/jepsen/history"
)

// Redriven checks a queue whose rejected messages are moved back into it, where they count as new.
var Redriven = []Checker{Lost, Unexpected, Returned, doubled}

var doubled = Checker{"doubled", func(h history.History) (found []Finding) {
	rejects, arrivals := map[copyOf]int{}, map[copyOf]history.History{}
	for _, op := range h.Of(history.Reject) {
		rejects[copyIn(op)]++
	}
	for _, op := range h.Of(history.Deliver) {
		if op.Redelivered {
			continue
		}
		c := copyIn(op)
		arrivals[c] = append(arrivals[c], op)
		if len(arrivals[c]) > 1+rejects[c] {
			found = append(found, finding(fmt.Sprintf("%v arrived %d times for %d rejects", c, len(arrivals[c]), rejects[c]), arrivals[c]...))
		}
	}
	return found
}}
