package history

import (
	"slices"
	"time"
)

// foldPeriod is the stretch of time that one Folded operation covers.
const foldPeriod = 100 * time.Millisecond

// folder lets a run record millions of messages. Once a message has been confirmed, delivered as new
// and acked, a trace replaces its three operations. They return if anything else happens to it.
type folder struct {
	workload, queue string

	open   map[Message]History
	traces map[int][]trace // by the message's channel and number
}

// trace is zero for a message that is not folded.
type trace struct {
	endMillis    uint32 // not before the end of its ack
	ackIsInDoubt bool
}

func (t trace) end() time.Duration { return time.Duration(t.endMillis) * time.Millisecond }

func newFolder(workload, queue string) *folder {
	return &folder{workload: workload, queue: queue, open: map[Message]History{}, traces: map[int][]trace{}}
}

func (f *folder) takes(op Op) bool {
	return op.Workload == f.workload && (op.Kind == Publish || op.Kind == Deliver || op.Kind == Ack)
}

func (f *folder) add(op Op) {
	m := op.Message
	ops, isOpen := f.open[m]
	if !isOpen {
		ops = f.unfold(m)
	}
	ops = append(ops, op)
	ack, uneventful := f.lastAck(ops)
	if !uneventful {
		f.open[m] = ops
		return
	}
	delete(f.open, m)
	traces := f.traces[m.Channel]
	for len(traces) <= m.Number {
		traces = append(traces, trace{})
	}
	traces[m.Number] = trace{uint32(op.End.Milliseconds() + 1), ack.Outcome != OK}
	f.traces[m.Channel] = traces
}

// lastAck returns the ack of a message that had one publish, one delivery and one ack, all as they should be.
func (f *folder) lastAck(ops History) (ack Op, uneventful bool) {
	if len(ops) != 3 {
		return ack, false
	}
	var published, delivered, acked bool
	for _, op := range ops {
		switch op.Kind {
		case Publish:
			published = op.Outcome == OK && slices.Equal(op.Targets, []string{f.queue})
		case Deliver:
			delivered = op.Queue == f.queue && !op.Redelivered && !op.Damaged
		default:
			ack, acked = op, op.Queue == f.queue && op.Outcome != Failed
		}
	}
	return ack, published && delivered && acked
}

// unfold returns the operations of a message's trace, if it has one.
func (f *folder) unfold(m Message) History {
	traces := f.traces[m.Channel]
	if m.Number < 0 || m.Number >= len(traces) || traces[m.Number] == (trace{}) {
		return make(History, 0, 3)
	}
	t := traces[m.Number]
	traces[m.Number] = trace{}
	common := Op{Workload: f.workload, Outcome: OK, End: t.end(), Message: m, Note: "unfolded, so its times are bounds"}
	publish, deliver, ack := common, common, common
	publish.Kind, publish.Targets, publish.Start = Publish, []string{f.queue}, t.end()
	deliver.Kind, deliver.Queue = Deliver, f.queue
	ack.Kind, ack.Queue = Ack, f.queue
	if t.ackIsInDoubt {
		ack.Outcome = Unknown
	}
	return History{publish, deliver, ack}
}

// history returns the operations of the open messages, and the counts of the others.
func (f *folder) history() (h History) {
	for _, ops := range f.open {
		h = append(h, ops...)
	}
	counts := map[time.Duration]int{}
	for _, traces := range f.traces {
		for _, t := range traces {
			if t != (trace{}) {
				counts[t.end().Truncate(foldPeriod)]++
			}
		}
	}
	for start, count := range counts {
		h = append(h, Op{Workload: f.workload, Kind: Folded, Outcome: OK, Start: start, End: start + foldPeriod, Queue: f.queue, Count: count})
	}
	return h
}
