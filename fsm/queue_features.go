package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// features is the state that few queues have. The others pay one nil pointer for it.
type features struct {
	featuresRecord
	settings queue.FeatureSettings
	retrying queue.Schedule
	window   queue.Window
	lines    []waitingLine
	lastDrop command.LastDrop

	// Without a window, the keys of the messages that are in the queue, and of those that are out with a consumer.
	queuedKeys, deliveredKeys queue.KeySet

	stream *queue.Stream // only in a queue of that type
}

type featuresRecord struct {
	Totals  command.ExtensionCounts
	Former  formerArguments
	Redrive redrive
	Grown   bool // the stream has messages that its idle readers have had no turn for

	Drops   command.Drops `cbor:",omitzero" since:"2"`
	Waiting waitingRecord `cbor:",omitzero" since:"2"`
	Blame   blame         `cbor:",omitzero" since:"2"`
}

// useFeatures gives a queue its features, for good.
func (q *queueState) useFeatures() *features {
	q.touch()
	if q.features == nil {
		q.features, q.HasFeatures = new(features), true
		if q.isStream() {
			q.features.stream = new(queue.Stream)
		}
	}
	return q.features
}

func (q *queueState) applyFeatures(settings queue.FeatureSettings) {
	if !q.HasFeatures && !q.isStream() && settings == (queue.FeatureSettings{}) {
		return
	}
	e := q.useFeatures()
	e.settings = settings
	if settings.Window.Size == 0 {
		e.window = queue.Window{}
	}
	if !settings.Windowless {
		e.queuedKeys, e.deliveredKeys = queue.KeySet{}, queue.KeySet{}
	}
}

// dropFeatures is for a queue that has been deleted.
func (m *Machine) dropFeatures(q *queueState) {
	if q.features != nil {
		m.dropRetries(q)
		q.features = nil
	}
}

// featuresDue is when the features next have work, or 0.
func (m *Machine) featuresDue(q *queueState) command.Millis {
	e := q.features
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
		return q.features.stream.Len()
	}
	return q.ready.Len()
}

// waiting adds those that wait for a retry, and gives their size.
func (q *queueState) waiting() (messages int, bytes int64) {
	switch e := q.features; {
	case e == nil:
		return q.ready.Len(), q.ready.Bytes()
	case q.isStream():
		return e.stream.Len(), e.stream.Bytes()
	default:
		return q.ready.Len() + e.retrying.Len(), q.ready.Bytes() + e.retrying.Bytes()
	}
}

func (e *features) freeze() *features {
	if e == nil {
		return nil
	}
	frozen := &features{featuresRecord: e.featuresRecord, retrying: e.retrying.Freeze(), window: e.window.Freeze()}
	frozen.queuedKeys, frozen.deliveredKeys = e.queuedKeys.Freeze(), e.deliveredKeys.Freeze()
	for i := range e.lines {
		frozen.lines = append(frozen.lines, waitingLine{e.lines[i].waitingLineRecord, e.lines[i].letters.Freeze()})
	}
	if e.stream != nil {
		frozen.stream = e.stream.Freeze()
	}
	return frozen
}

func (e *features) encode(w wire.StreamWriter, machine *machineRecord) {
	w.Record(&e.featuresRecord)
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

func (r *restorer) features(q *queueState) {
	e := q.features
	r.in.Record(&e.featuresRecord)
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
}

func (q *queueState) extensions() (info command.QueueExtensions) {
	e := q.features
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

// withFeatures completes a queue's depth. A stream's messages all count as ready.
func (q *queueState) withFeatures(d command.Depth) command.Depth {
	if q.isStream() {
		d.Ready, d.ReadyBytes = int64(q.features.stream.Len()), q.features.stream.Bytes()
	} else if e := q.features; e != nil {
		d.Retrying, d.RetryingBytes = int64(e.retrying.Len()), e.retrying.Bytes()
	}
	return d
}
