package check

import (
	"fmt"
	"slices"

	"github.com/warren-broker/warren/jepsen/history"
)

// Stream checks one stream, whose readers stay clear of its retention limit.
var Stream = slices.Concat(seeing(readsAsAcks, Lost), seeing(withoutPreloaded, Unexpected), []Checker{Order, gap, offsets})

// withoutPreloaded leaves out the sound reads of the messages that a stream started with.
func withoutPreloaded(h history.History) history.History {
	return h.Where(func(op history.Op) bool { return op.Damaged || op.Message != history.Preloaded(op.Offset) })
}

// readsAsAcks accounts for a message once it has been read, since a stream keeps it anyway.
// Retention drops only what has been read, so its count excuses nothing.
func readsAsAcks(h history.History) history.History {
	h = h.Where(func(op history.Op) bool { return op.Kind != history.Dropped })
	for i := range h {
		if h[i].Kind == history.Deliver {
			h[i].Kind = history.Ack
		}
	}
	return h
}

var gap = Checker{"gap", func(h history.History) (found []Finding) {
	next := map[int]int64{} // by channel
	for _, op := range h.Of(history.Seek) {
		next[op.Channel] = op.Offset
	}
	for _, op := range h.Of(history.Deliver) {
		if op.Offset != next[op.Channel] {
			found = append(found, finding(fmt.Sprintf("a reader of %s got offset %d in place of %d", op.Queue, op.Offset, next[op.Channel]), op))
		}
		next[op.Channel] = op.Offset + 1
	}
	return found
}}

var offsets = Checker{"offsets", func(h history.History) (found []Finding) {
	byOffset, byMessage := map[int64]history.Op{}, map[history.Message]history.Op{}
	for _, op := range h.Of(history.Deliver) {
		if other, read := byOffset[op.Offset]; read && other.Message != op.Message {
			found = append(found, finding(fmt.Sprintf("offset %d of %s held two messages", op.Offset, op.Queue), other, op))
		}
		if other, read := byMessage[op.Message]; read && other.Offset != op.Offset {
			found = append(found, finding(fmt.Sprintf("%v has two offsets", copyIn(op)), other, op))
		}
		byOffset[op.Offset], byMessage[op.Message] = op, op
	}
	return found
}}
