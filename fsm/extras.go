package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// extras is the state that few queues have. The others pay one nil pointer for it.
type extras struct {
	extrasRecord
	settings queue.Extras
	retrying queue.Schedule
	window   queue.Window
	stream   *queue.Stream // only in a queue of that type
	unstored int           // the stream's share of Machine.paging
}

type extrasRecord struct {
	Totals  command.ExtensionCounts
	Former  formerArguments
	Redrive redrive
	Grown   bool // the stream has messages that its idle readers have not been seated for
}

// extend gives a queue its extras, for good.
func (q *queueState) extend() *extras {
	if q.extras == nil {
		q.extras, q.Extended = new(extras), true
		if q.isStream() {
			q.extras.stream = new(queue.Stream)
		}
	}
	return q.extras
}

func (q *queueState) applyExtras(settings queue.Extras) {
	if !q.Extended && !q.isStream() && settings == (queue.Extras{}) {
		return
	}
	e := q.extend()
	if e.settings = settings; settings.Window.Size == 0 {
		e.window = queue.Window{}
	}
}

// dropExtras is for a queue that has been deleted.
func (m *Machine) dropExtras(q *queueState) {
	if q.extras != nil {
		m.dropRetries(q)
		m.notePages(q)
		q.extras = nil
	}
}

// enqueueExtended deals with a repeat, and with any message for a stream. It
// returns false for one that must go the usual way.
func (m *Machine) enqueueExtended(q *queueState, a *arrival) (done bool) {
	e := q.extras
	if m.isRepeat(a, &e.window, e.settings.Window) {
		m.countRepeat(&e.Totals)
		return true
	}
	// The publisher of a refused message must be able to send it again.
	if !q.refuses(1, int64(a.Message.BodyBytes)) {
		m.remember(a, &e.window, e.settings.Window)
	}
	if q.isStream() {
		m.appendToStream(q, a)
	}
	return q.isStream()
}

// extrasDue is when the extras next have work, or 0.
func (m *Machine) extrasDue(q *queueState) command.Millis {
	e := q.extras
	due := earliest(e.retrying.Due(), e.Redrive.Due)
	if q.isStream() {
		due = m.streamDue(q)
	}
	if due == 0 {
		return 0
	}
	return max(due, m.state.Now)
}

// length is the number of messages that a consumer could be given now.
func (q *queueState) length() int {
	if q.isStream() {
		return q.extras.stream.Len()
	}
	return q.ready.Len()
}

// waiting adds those that wait for a retry, and gives their size.
func (q *queueState) waiting() (messages int, bytes int64) {
	switch e := q.extras; {
	case e == nil:
		return q.ready.Len(), q.ready.Bytes()
	case q.isStream():
		return e.stream.Len(), e.stream.Bytes()
	default:
		return q.ready.Len() + e.retrying.Len(), q.ready.Bytes() + e.retrying.Bytes()
	}
}

func (e *extras) freeze() *extras {
	if e == nil {
		return nil
	}
	frozen := &extras{extrasRecord: e.extrasRecord, retrying: e.retrying.Freeze(), window: e.window.Freeze()}
	if e.stream != nil {
		frozen.stream = e.stream.Freeze()
	}
	return frozen
}

func (e *extras) encode(w wire.StreamWriter) {
	w.Record(&e.extrasRecord)
	e.retrying.Encode(w)
	e.window.Encode(w)
	if e.stream != nil {
		e.stream.Encode(w)
	}
}

func (r *restorer) extras(q *queueState) {
	e := q.extras
	r.in.Record(&e.extrasRecord)
	e.retrying.Decode(r.in)
	e.window.Decode(r.in)
	if e.stream != nil {
		e.stream.Decode(r.in)
	}
	r.totals.retrying += e.retrying.Len()
	r.notePages(q)
}
