package check

import (
	"fmt"

	"github.com/warren-broker/warren/jepsen/history"
)

// Restored finds restored backups whose queue is not as it was at some time while the backup was taken.
var Restored = Checker{"restored", func(h history.History) (found []Finding) {
	for _, backup := range h.Of(history.Backup) {
		found = append(found, checkBackup(h, backup)...)
	}
	return found
}}

func checkBackup(h history.History, backup history.Op) (found []Finding) {
	report := func(m history.Message, text string, evidence ...history.Op) {
		text = fmt.Sprintf("%v %s the backup of %v", copyOf{backup.Queue, m}, text, rounded(backup.Start))
		found = append(found, finding(text, append(evidence, backup)...))
	}
	sent, held := publishes(h), map[history.Message]bool{}
	for _, op := range h.Of(history.Restored) {
		if op.Channel != backup.Channel {
			continue
		}
		switch publish, known := sent[op.Message]; {
		case !known || publish.Start > backup.End:
			report(op.Message, "had not been published, and is in", op)
		case op.Damaged:
			report(op.Message, "has another body in", publish, op)
		case held[op.Message]:
			report(op.Message, "is twice in", publish, op)
		}
		held[op.Message] = true
	}
	mayBeGone := map[history.Message]bool{}
	for _, ack := range h.Of(history.Ack) {
		if ack.Start < backup.End {
			mayBeGone[ack.Message] = true
		}
		if ack.Outcome == history.OK && ack.End < backup.Start && held[ack.Message] {
			report(ack.Message, "had been acked, and is in", ack)
		}
	}
	for _, op := range h.Of(history.Publish) {
		if op.Outcome == history.OK && op.End < backup.Start && !held[op.Message] && !mayBeGone[op.Message] {
			report(op.Message, "had been confirmed, and is missing from", op)
		}
	}
	return found
}
