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
	info = command.QueueExtensions{Window: windowInfo(&e.window, e.settings.Window), Redrive: e.Redrive.RedriveInfo, FormerArguments: e.Former, Totals: e.Totals}
	if q.keysLeave() {
		info.Window.WhileQueued, info.Window.Keys = true, int64(e.queuedKeys.Len()+e.deliveredKeys.Len())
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

// withExtras completes a queue's depth. A stream's messages all count as ready.
func (q *queueState) withExtras(d command.Depth) command.Depth {
	if q.isStream() {
		d.Ready, d.ReadyBytes = int64(q.extras.stream.Len()), q.extras.stream.Bytes()
	} else if e := q.extras; e != nil {
		d.Retrying, d.RetryingBytes = int64(e.retrying.Len()), e.retrying.Bytes()
	}
	return d
}

// offset is nil unless the consumer reads a stream.
func (c *consumer) offset() *uint64 {
	if !c.queue.isStream() {
		return nil
	}
	return new(max(c.Reading.Offset, c.queue.extras.stream.First()))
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
