package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// Bulk content waits once the open batch has batchBytes. The room up to
	// maxBatchBytes is kept for acks, credit and quiet publishers.
	batchBytes    = 256 << 10
	maxBatchBytes = 1 << 20

	// A publisher is quiet, and passes those that wait, up to quietBytes a batch.
	quietBytes = 8 << 10

	// Commands without content wait once their session has controlBytes in a batch.
	controlBytes = 128 << 10

	// A batch leaves at once while fewer than maxBatchesOut are out.
	maxBatchesOut = 3

	// All content waits once maxBatches are numbered and not yet applied.
	maxBatches = 8

	sectionOverheadBytes = 16
)

// epoch gathers its sessions' commands into numbered batches, and keeps each until it is applied.
type epoch struct {
	id      command.EpochID
	ended   chan struct{}
	work    wakeup        // for the sender
	filled  wakeup        // a submission waits for room
	applied atomic.Uint64 // the sequence number of the last batch applied

	commitTimer Timer
	lagsChanged broadcast

	mu             sync.Mutex
	cause          error // why it ended
	sessions       map[command.ConnectionID]*session
	lagging        map[command.ConnectionID]struct{} // also those that have detached
	lastConnection command.ConnectionID
	open           []byte // the batch being filled, header included; nil if there is none
	batches        []*batch
	sequence       uint64 // of the last batch numbered
	round          uint64 // counts the batches that the sender has closed
	waiting        []*submission
	spare          [][]byte
	sizeHint       int
}

// batch never changes, except that a local leader stamps it when it first takes it.
type batch struct {
	sequence uint64
	entry    []byte
	sealedAt time.Time
	given    bool // raft holds these very bytes
}

type submission struct {
	session *session
	data    []byte
	content bool
	taken   chan struct{}
}

func newEpoch(id command.EpochID) *epoch {
	return &epoch{
		id: id, ended: make(chan struct{}), work: newWakeup(), filled: newWakeup(),
		sessions: map[command.ConnectionID]*session{}, lagging: map[command.ConnectionID]struct{}{},
	}
}

func (e *epoch) attach(sink command.Sink, version *atomic.Uint32) (command.Session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cause != nil {
		return nil, command.ErrUnavailable
	}
	e.lastConnection++
	s := &session{epoch: e, connection: e.lastConnection, sink: sink, version: version}
	e.sessions[s.connection] = s
	return s, nil
}

func (e *epoch) end(cause error) {
	e.mu.Lock()
	sessions := e.sessions
	e.cause, e.sessions, e.open, e.batches, e.waiting, e.spare = cause, nil, nil, nil, nil, nil
	e.mu.Unlock()
	close(e.ended)
	for _, s := range sessions {
		if !s.detached.Load() {
			s.sink.Ended(cause)
		}
	}
}

func (e *epoch) post(s *session, data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cause == nil {
		e.add(s, data)
		e.wakeSender()
	}
}

func (e *epoch) submit(ctx context.Context, s submission) error {
	e.mu.Lock()
	if e.cause != nil {
		e.mu.Unlock()
		return command.ErrUnavailable
	}
	if e.fits(&s, len(e.waiting) > 0) {
		e.add(s.session, s.data)
		e.wakeSender()
		e.mu.Unlock()
		return nil
	}
	waiter := &submission{session: s.session, data: s.data, content: s.content, taken: make(chan struct{})}
	e.waiting = append(e.waiting, waiter)
	e.filled.wake()
	e.wakeSender()
	e.mu.Unlock()

	select {
	case <-waiter.taken:
		return nil
	case <-e.ended:
		return command.ErrUnavailable
	case <-ctx.Done():
		return e.withdraw(waiter, ctx.Err())
	}
}

func (e *epoch) withdraw(waiter *submission, cause error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-waiter.taken:
		return nil
	default:
		e.waiting = slices.DeleteFunc(e.waiting, func(w *submission) bool { return w == waiter })
		return cause
	}
}

// fits tells whether a submission may enter the open batch. Bulk content keeps its place in the line.
func (e *epoch) fits(s *submission, behindOthers bool) bool {
	own := 0
	if s.session.round == e.round {
		own = s.session.roundBytes
	}
	switch {
	case !s.content:
		return own < controlBytes
	case len(e.batches) >= maxBatches:
		return false
	case own+len(s.data) <= quietBytes:
		return true
	default:
		return !behindOthers && (e.open == nil || len(e.open)+len(s.data) <= batchBytes)
	}
}

func (e *epoch) add(s *session, data []byte) {
	size := len(data) + sectionOverheadBytes
	if e.open != nil && len(e.open)+size > maxBatchBytes {
		e.seal()
	}
	if e.open == nil {
		e.open = command.AppendHeader(e.newBuffer(command.HeaderBytes+size), e.id, e.sequence+1)
	} else if need := len(e.open) + size; need > cap(e.open) {
		e.open = append(make([]byte, 0, max(need, min(2*need, batchBytes+quietBytes))), e.open...)
	}
	e.open = command.AppendSection(e.open, s.connection, data)
	if s.round != e.round {
		s.round, s.roundBytes = e.round, 0
	}
	s.roundBytes += len(data)
}

// newBuffer guesses the size from the last batch: growing would copy, and the
// leader's cache would keep any excess.
func (e *epoch) newBuffer(need int) []byte {
	if last := len(e.spare) - 1; last >= 0 {
		buffer := e.spare[last]
		e.spare = slices.Delete(e.spare, last, last+1)
		if cap(buffer) >= need {
			return buffer[:0]
		}
	}
	return make([]byte, 0, max(need, min(e.sizeHint+e.sizeHint/8, batchBytes+quietBytes)))
}

func (e *epoch) seal() {
	e.sequence++
	e.batches = append(e.batches, &batch{sequence: e.sequence, entry: e.open, sealedAt: time.Now()})
	e.sizeHint, e.open = len(e.open), nil
}

// mayClose tells whether the open batch should leave now. So batching clocks itself.
func (e *epoch) mayClose() bool {
	out := e.sequence - e.applied.Load()
	return e.open != nil && out < maxBatchesOut
}

func (e *epoch) wakeSender() {
	if e.mayClose() {
		e.work.wake()
	}
}

// acknowledge notes the last batch that the replica has applied.
func (e *epoch) acknowledge(sequence uint64) {
	if e.applied.Swap(sequence) != sequence {
		e.work.wake()
	}
}

// hasNext tells whether next would return a batch. Only the sender calls it.
func (e *epoch) hasNext(sent uint64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgetApplied()
	return e.mayClose() || e.sealedAfter(sent) != nil
}

// next returns the batch to send after number sent, or nil. Only the sender calls it.
func (e *epoch) next(sent uint64) *batch {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgetApplied()
	if e.mayClose() {
		e.seal()
		e.round++
		e.admitWaiting()
	}
	return e.sealedAfter(sent)
}

func (e *epoch) forgetApplied() {
	applied := e.applied.Load()
	for len(e.batches) > 0 && e.batches[0].sequence <= applied {
		e.commitTimer.since(e.batches[0].sealedAt)
		if b := e.batches[0]; !b.given && len(e.spare) < maxBatchesOut {
			e.spare = append(e.spare, b.entry)
		}
		e.batches = slices.Delete(e.batches, 0, 1)
	}
}

func (e *epoch) sealedAfter(sent uint64) *batch {
	for _, b := range e.batches[:min(len(e.batches), maxBatchesOut)] {
		if b.sequence > sent {
			return b
		}
	}
	return nil
}

func (e *epoch) admitWaiting() {
	behindOthers := false
	e.waiting = slices.DeleteFunc(e.waiting, func(w *submission) bool {
		if !e.fits(w, behindOthers) {
			behindOthers = true
			return false
		}
		e.add(w.session, w.data)
		close(w.taken)
		return true
	})
	if len(e.waiting) == 0 {
		e.filled.clear()
	}
}

// drained tells whether all that was submitted has applied, or never will.
func (e *epoch) drained() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.cause != nil || e.open == nil && e.applied.Load() == e.sequence && len(e.lagging) == 0
}
