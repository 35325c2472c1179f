package check

import (
	"fmt"
	"slices"

	"github.com/warren-broker/warren/jepsen/history"
)

// Unexpected finds deliveries that no publish explains.
var Unexpected = Checker{"unexpected", func(h history.History) (found []Finding) {
	sent := publishes(h)
	for _, op := range h.Of(history.Deliver) {
		switch publish, known := sent[op.Message]; {
		case !known:
			found = append(found, finding(fmt.Sprintf("%v was never published", copyIn(op)), op))
		case publish.Outcome == history.Failed:
			found = append(found, finding(fmt.Sprintf("%v was refused or rolled back", copyIn(op)), publish, op))
		case !slices.Contains(publish.Targets, op.Queue):
			found = append(found, finding(fmt.Sprintf("%v was meant for other queues", copyIn(op)), publish, op))
		case op.Damaged:
			found = append(found, finding(fmt.Sprintf("%v has another body than was sent", copyIn(op)), publish, op))
		}
	}
	return found
}}

// Unmarked finds repeats without the redelivered flag. A stalled node can hand over
// the first delivery after the second, so arriving later proves nothing by itself.
var Unmarked = Checker{"unmarked", func(h history.History) (found []Finding) {
	earliest, fresh := map[copyOf]history.Op{}, map[copyOf]history.Op{}
	for _, op := range h.Of(history.Deliver) {
		c := copyIn(op)
		first, repeated := earliest[c]
		if !repeated {
			earliest[c] = op
		}
		if op.Redelivered {
			continue
		}
		if other, twice := fresh[c]; twice {
			found = append(found, finding(fmt.Sprintf("%v was delivered twice as new", c), other, op))
		} else if repeated && (first.End < op.Start || first.Channel == op.Channel) {
			found = append(found, finding(fmt.Sprintf("%v was delivered as new after a redelivery", c), first, op))
		}
		fresh[c] = op
	}
	return found
}}

// Returned finds messages that outlived a committed ack.
var Returned = Checker{"returned", func(h history.History) (found []Finding) {
	committed := map[copyOf]history.Op{}
	for _, op := range h {
		c := copyIn(op)
		switch ack, acked := committed[c]; {
		case op.Kind == history.Deliver && acked && ack.End < op.Start:
			found = append(found, finding(fmt.Sprintf("%v came back after its ack was committed", c), ack, op))
		case op.Kind != history.Ack || op.Outcome != history.OK:
		case acked:
			found = append(found, finding(fmt.Sprintf("%v had two acks committed", c), ack, op))
		default:
			committed[c] = op
		}
	}
	return found
}}
