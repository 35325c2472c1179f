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
	lines    []waitingLine

	// Without a window, the keys of the messages that are in the queue, and of those that are out with a consumer.
	queuedKeys, deliveredKeys queue.KeySet

	stream   *queue.Stream // only in a queue of that type
	unstored int           // the stream's share of Machine.paging
}

type extrasRecord struct {
	Totals  command.ExtensionCounts
	Former  formerArguments
	Redrive redrive
	Grown   bool // the stream has messages that its idle readers have not been seated for

	Drops   command.Drops `cbor:",omitzero" since:"2"`
	Waiting waitingRecord `cbor:",omitzero" since:"2"`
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
	e.settings = settings
	if settings.Window.Size == 0 {
		e.window = queue.Window{}
	}
	if !settings.Windowless {
		e.queuedKeys, e.deliveredKeys = queue.KeySet{}, queue.KeySet{}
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

// extrasDue is when the extras next have work, or 0.
func (m *Machine) extrasDue(q *queueState) command.Millis {
	e := q.extras
	due := queue.Earliest(queue.Earliest(e.retrying.Due(), e.Redrive.Due), e.Waiting.RetryAt)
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
	frozen.queuedKeys, frozen.deliveredKeys = e.queuedKeys.Freeze(), e.deliveredKeys.Freeze()
	for i := range e.lines {
		frozen.lines = append(frozen.lines, waitingLine{e.lines[i].waitingLineRecord, e.lines[i].letters.Freeze()})
	}
	if e.stream != nil {
		frozen.stream = e.stream.Freeze()
	}
	return frozen
}

func (e *extras) encode(w wire.StreamWriter, machine *machineRecord) {
	w.Record(&e.extrasRecord)
	e.retrying.Encode(w)
	e.window.Encode(w)
	if e.stream != nil {
		e.stream.Encode(w)
	}
	if machine.has(secondSnapshotFormat) {
		encodeLines(w, e.lines)
		e.queuedKeys.Encode(w)
		e.deliveredKeys.Encode(w)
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
	if r.has(secondSnapshotFormat) {
		e.lines = r.waitingLines()
		e.queuedKeys.Decode(r.in)
		e.deliveredKeys.Decode(r.in)
	}
	r.totals.retrying += e.retrying.Len()
	r.notePages(q)
}
