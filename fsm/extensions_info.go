package fsm

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

func (m *Machine) extensions() command.ClusterExtensions {
	return command.ClusterExtensions{Held: int64(m.totals.held), Retrying: int64(m.totals.retrying), Totals: m.state.Extensions}
}

func windowInfo(w *queue.Window, limits queue.WindowLimits) command.WindowInfo {
	return command.WindowInfo{Size: limits.Size, TTL: limits.TTL, Keys: int64(w.Len())}
}

func (q *queueState) extensions() (info command.QueueExtensions) {
	e := q.extras
	if e == nil {
		return info
	}
	info = command.QueueExtensions{
		Retrying: int64(e.retrying.Len()), RetryingBytes: e.retrying.Bytes(), Window: windowInfo(&e.window, e.settings.Window),
		Redrive: e.Redrive.RedriveInfo, FormerArguments: e.Former, Totals: e.Totals,
	}
	if q.isStream() {
		info.FirstOffset, info.NextOffset = e.stream.First(), e.stream.Next()
	}
	return info
}

func (x *exchange) extensions() (info command.ExchangeExtensions) {
	if g := x.gate; g != nil {
		info = command.ExchangeExtensions{Held: int64(g.held.Len()), HeldBytes: g.held.Bytes(), Window: windowInfo(&g.window, g.limits), Totals: g.Totals}
	}
	return info
}

// readyBytes is the size of the messages that length counts.
func (q *queueState) readyBytes() int64 {
	if q.isStream() {
		return q.extras.stream.Bytes()
	}
	return q.ready.Bytes()
}

// browse yields the messages that length counts, after the first skip.
func (m *Machine) browse(q *queueState, skip int) iter.Seq[command.QueuedMessage] {
	if q.isStream() {
		return m.browseStream(q.extras.stream, skip)
	}
	return func(yield func(command.QueuedMessage) bool) {
		for item := range q.ready.From(skip) {
			if !yield(command.QueuedMessage{Message: item.Message, Number: item.Number, Redelivered: item.Returns > 0}) {
				return
			}
		}
	}
}
