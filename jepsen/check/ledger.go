package check

import (
	"fmt"

	"github.com/warren-broker/warren/jepsen/history"
)

// Refused is the reason under which a queue counts what it turned away. Those were never confirmed.
const Refused = "refused"

// Unasked is the workload of the drops that no workload asked for.
const Unasked = "unasked"

// account is the ledger of one queue, after it has been read to its end.
type account struct {
	missing []Finding // messages that the queue is known to have taken, and that nobody acked
	inDoubt int       // further messages that it may have taken and kept unacked
	dropped int       // by the broker's count, for the reason that the workload asked for
}

// ledger returns the accounts, in the order of their queues' first mention.
func ledger(h history.History) (accounts []*account) {
	byQueue := map[string]*account{}
	of := func(queue string) *account {
		if byQueue[queue] == nil {
			byQueue[queue] = &account{}
			accounts = append(accounts, byQueue[queue])
		}
		return byQueue[queue]
	}
	entered := map[copyOf]bool{}
	enter := func(c copyOf) (isNew bool) {
		isNew = !entered[c]
		entered[c] = true
		return isNew
	}
	acks, sent := h.Of(history.Ack), h.Of(history.Publish)
	for _, ack := range acks {
		if ack.Outcome == history.OK {
			enter(copyIn(ack))
		}
	}
	for _, ack := range acks {
		if ack.Outcome == history.Unknown && enter(copyIn(ack)) {
			of(ack.Queue).inDoubt++
		}
	}
	expect := func(c copyOf, text string, proof history.Op) {
		if enter(c) {
			a := of(c.queue)
			a.missing = append(a.missing, finding(fmt.Sprintf("%v %s", c, text), proof))
		}
	}
	for _, op := range h.Of(history.Deliver) {
		expect(copyIn(op), "was delivered, never acked, and is gone", op)
	}
	for _, op := range sent {
		for _, queue := range op.Targets {
			if op.Outcome == history.OK {
				expect(copyOf{queue, op.Message}, "was confirmed and never delivered", op)
			}
		}
	}
	for _, op := range sent {
		for _, queue := range op.Targets {
			if op.Outcome == history.Unknown && enter(copyOf{queue, op.Message}) {
				of(queue).inDoubt++
			}
		}
	}
	for _, op := range h.Of(history.Dropped) {
		if op.Name != Refused {
			of(op.Queue).dropped += op.Count
		}
	}
	return accounts
}

// Lost finds messages that a queue is known to have taken, and that were neither acked, during the run
// or when it was read to its end, nor counted as dropped for the reason that the workload asked for.
var Lost = Checker{"lost", func(h history.History) (found []Finding) {
	if !drained(h) {
		return unfinished.Find(h)
	}
	for _, a := range ledger(h) {
		for _, f := range a.missing[min(a.dropped, len(a.missing)):] {
			if a.dropped > 0 {
				f.Text += fmt.Sprintf(", or another was: %d are missing, and %d are counted as dropped", len(a.missing), a.dropped)
			}
			found = append(found, f)
		}
	}
	return found
}}

var unfinished = Checker{"lost", func(h history.History) []Finding {
	if drained(h) {
		return nil
	}
	text := "the queues could not be read to their end, so their messages are unaccounted for"
	for _, op := range h.Of(history.Drained) {
		text += ": " + op.Note
	}
	return []Finding{finding(text, h.Of(history.Drained)...)}
}}

// Overcounted finds queues that count more drops than they can have had, which would hide as many losses.
var Overcounted = Checker{"overcounted", func(h history.History) (found []Finding) {
	for _, a := range ledger(h) {
		if most := len(a.missing) + a.inDoubt; a.dropped > most {
			found = append(found, finding(fmt.Sprintf("a queue counts %d drops, and at most %d messages are gone", a.dropped, most), h.Of(history.Dropped)...))
		}
	}
	return found
}}

// Drops finds queues that have dropped messages for a reason that no workload asked for.
var Drops = Checker{"drops", func(h history.History) (found []Finding) {
	for _, op := range h.Of(history.Dropped) {
		if op.Workload == Unasked {
			found = append(found, finding(fmt.Sprintf("%s dropped %d messages as %s, which nobody asked for", op.Queue, op.Count, op.Name), op))
		}
	}
	return found
}}

// AtLeastOnce checks a way on which a message may be doubled.
var AtLeastOnce = []Checker{Lost, Unexpected}
