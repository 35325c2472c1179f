package fsm

import (
	"bytes"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

const (
	// maxWaitingLines bounds the work of one retry. Past it, all of a queue's
	// dead letters wait behind the first that finds no line.
	maxWaitingLines = 64

	// deadLetterRetry is how often waiting dead letters are tried.
	deadLetterRetry command.Millis = 1000

	// drainingRetry is for those that have begun to go, as into a full queue that is being read.
	drainingRetry command.Millis = 20
)

// waitingLine holds the dead letters with one set of routing keys that cannot
// go yet. They keep their order, and those with other keys pass them: one
// missing binding must not stop a retry queue that serves many.
type waitingLine struct {
	waitingLineRecord
	letters queue.List // numbered across all lines of the queue
}

type waitingLineRecord struct {
	Keys [][]byte
	Wait command.DeadLetterWait // of the first
}

type waitingRecord struct {
	LastNumber uint64
	RetryAt    command.Millis // 0 while none waits
	MovedAt    command.Millis // when one last went
}

func (q *queueState) waitingLines() []waitingLine {
	if q.features == nil {
		return nil
	}
	return q.features.lines
}

// isBlocked tells whether any dead letter has been tried, and could not go.
func (q *queueState) isBlocked() bool { return len(q.waitingLines()) > 0 }

// deadLetters counts those that wait, and those that are yet to be tried.
func (q *queueState) deadLetters() (messages int, bytes int64) {
	messages, bytes = q.dead.Len(), q.dead.Bytes()
	lines := q.waitingLines()
	for i := range lines {
		messages += lines[i].letters.Len()
		bytes += lines[i].letters.Bytes()
	}
	return messages, bytes
}

func (q *queueState) lineFor(keys [][]byte) *waitingLine {
	lines := q.waitingLines()
	for i := range lines {
		if slices.EqualFunc(lines[i].Keys, keys, bytes.Equal) {
			return &lines[i]
		}
	}
	return nil
}

// startLine returns nil if the queue may have no more.
func (m *Machine) startLine(q *queueState, letter *deadLetter) *waitingLine {
	if !m.has(deadLettersWait) || len(q.waitingLines()) == maxWaitingLines {
		return nil
	}
	line := waitingLine{waitingLineRecord: waitingLineRecord{Wait: letter.wait}}
	for _, key := range letter.keys {
		line.Keys = append(line.Keys, bytes.Clone(key))
	}
	e := q.useFeatures()
	e.lines = append(e.lines, line)
	e.Waiting.RetryAt = queue.Earliest(e.Waiting.RetryAt, m.nextRetry(e.Waiting))
	return &e.lines[len(e.lines)-1]
}

func (q *queueState) joinLine(line *waitingLine, item queue.Item) {
	q.features.Waiting.LastNumber++
	item.Number = q.features.Waiting.LastNumber
	line.letters.Push(&item)
}

// nextRetry falls on a whole interval, so that all queues share one tick.
func (m *Machine) nextRetry(w waitingRecord) command.Millis {
	interval := deadLetterRetry
	if w.MovedAt != 0 && m.state.Now < w.MovedAt+deadLetterRetry {
		interval = drainingRetry
	}
	return (m.state.Now/interval + 1) * interval
}

// retryWaiting sends the waiting dead letters that can go now, oldest first. It
// returns false if the budget ran out, so that no later one overtakes the rest.
func (m *Machine) retryWaiting(q *queueState) (finished bool) {
	e := q.features
	var stuck [maxWaitingLines]bool
	defer e.dropEmptyLines()
	for i := oldestLine(e.lines, &stuck); i >= 0 && m.fault == nil; i = oldestLine(e.lines, &stuck) {
		m.budget -= workPerDeadLetter
		line := &e.lines[i]
		letter := m.routeDeadLetter(q, line.letters.Front())
		if letter.mustWait(m, q) {
			line.Wait, stuck[i] = letter.wait, true
			continue
		}
		line.letters.Pop()
		m.sendDeadLetter(q, &letter)
		e.Waiting.MovedAt, q.RetryAt = m.state.Now, 0
		if m.budget <= 0 {
			e.Waiting.RetryAt = m.state.Now
			return false
		}
	}
	e.Waiting.RetryAt = m.nextRetry(e.Waiting)
	return true
}

// oldestLine is the index of the line whose first letter has waited longest, or -1.
func oldestLine(lines []waitingLine, skipped *[maxWaitingLines]bool) int {
	oldest := -1
	for i := range lines {
		first := lines[i].letters.Front()
		if first != nil && !skipped[i] && (oldest < 0 || first.Number < lines[oldest].letters.Front().Number) {
			oldest = i
		}
	}
	return oldest
}

func (e *features) dropEmptyLines() {
	e.lines = slices.DeleteFunc(e.lines, func(line waitingLine) bool { return line.letters.Len() == 0 })
	if len(e.lines) == 0 {
		e.Waiting.RetryAt = 0
	}
}

// oldestDeadLetters is the list that starts with the queue's oldest dead letter, if it has any.
func (q *queueState) oldestDeadLetters() *queue.List {
	lines := q.waitingLines()
	if i := oldestLine(lines, new([maxWaitingLines]bool)); i >= 0 {
		return &lines[i].letters
	}
	return &q.dead
}

// deadLetterWait is what the oldest waits for.
func (q *queueState) deadLetterWait() command.DeadLetterWait {
	lines := q.waitingLines()
	if i := oldestLine(lines, new([maxWaitingLines]bool)); i >= 0 {
		return lines[i].Wait
	}
	return command.DeadLetterWait{}
}

func (m *Machine) purgeDeadLetters(q *queueState) int {
	messages, _ := q.deadLetters()
	q.dead, q.RetryAt = queue.List{}, 0
	if e := q.features; e != nil {
		e.lines, e.Waiting.RetryAt = nil, 0
	}
	m.schedule(q)
	return messages
}

// browseDeadLetters yields them a line at a time, and then those that are yet to be tried.
func (q *queueState) browseDeadLetters(skip int) iter.Seq[command.QueuedMessage] {
	return func(yield func(command.QueuedMessage) bool) {
		for _, line := range append(slices.Clip(q.waitingLines()), waitingLine{letters: q.dead}) {
			for item := range line.letters.From(skip) {
				if !yield(command.QueuedMessage{Message: item.Message, Number: item.Number, Death: item.Reason.String(), Wait: line.Wait}) {
					return
				}
			}
			skip = max(skip-line.letters.Len(), 0)
		}
	}
}

func encodeLines(w wire.StreamWriter, lines []waitingLine) {
	w.Uint(uint64(len(lines)))
	for i := range lines {
		w.Record(&lines[i].waitingLineRecord)
		lines[i].letters.Encode(w)
	}
}

func (r *restorer) waitingLines() (lines []waitingLine) {
	r.in.Each(func() {
		var line waitingLine
		r.in.Record(&line.waitingLineRecord)
		line.letters.Decode(r.in)
		lines = append(lines, line)
	})
	r.require(len(lines) <= maxWaitingLines, "a line of dead letters")
	return lines
}
