package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/routing"
)

const repeatNote = "The %s %q has this x-deduplication-header in its window, and drops the message as a repeat."

func (w *walk) note(format string, args ...any) {
	if len(w.notes) < maxListed {
		w.notes = append(w.notes, fmt.Sprintf(format, args...))
	}
}

// passGate finds out whether the exchange drops the message, or holds it first.
func (w *walk) passGate(step *Step) {
	var delay command.Millis
	w.state.Query(func(v command.View) {
		delay, step.Repeat = v.Gate(w.vhost, step.Name, w.message.Headers, w.now)
	})
	switch {
	case step.Repeat:
		w.stopped = true
		w.note(repeatNote, "exchange", step.Name)
	case step.Type != routing.DelayedType || w.released[step.Name]:
	case delay == 0 && w.delayHeader() < 0:
		w.note("Its x-delay is negative, as after a delay that has passed, so the exchange %q routes it at once.", step.Name)
	case delay == 0:
		w.note("The exchange %q routes it at once, for it has no x-delay from 1 to 4294967295 milliseconds.", step.Name)
	default:
		w.stopped, w.released[step.Name], step.DelayMillis = true, true, int64(delay)
		w.note("The exchange %q holds it for %v, and then routes it by the bindings of that time.", step.Name, time.Duration(delay)*time.Millisecond)
	}
}

// isRepeatIn tells whether a queue that the message reaches drops it.
func (w *walk) isRepeatIn(queue string) bool {
	repeat := paged.Read(w.state, func(v command.View) bool {
		return v.Repeats(w.vhost, queue, w.message.Headers, w.now)
	})
	if repeat {
		w.stopped = true
		w.note(repeatNote, "queue", queue)
	}
	return repeat
}

func (w *walk) delayHeader() int64 {
	value, _ := w.message.Headers.Get("x-delay")
	millis, _ := value.Int()
	return millis
}

// noteSurprises says where a message that is routed well still does not fare as its publisher expects.
func (w *walk) noteSurprises(result *Result) {
	if first := w.pending[0]; first.Internal {
		w.note("The exchange %q is internal: it takes messages from other exchanges, and refuses a publisher's.", first.Name)
	}
	if w.delayHeader() > 0 && !slices.ContainsFunc(result.Exchanges, func(s Step) bool { return s.Type == routing.DelayedType }) {
		w.note("Its x-delay has no effect, for no exchange on its way has the type %s.", routing.DelayedType)
	}
	for _, queue := range result.Queues {
		if paged.Read(w.state, func(v command.View) bool { return v.Full(w.vhost, queue) }) {
			w.note("The queue %q is full, and rejects messages until it has room.", queue)
		}
	}
}
