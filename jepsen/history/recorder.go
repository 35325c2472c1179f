package history

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Recorder gathers operations from many goroutines.
type Recorder struct {
	began time.Time

	mu     sync.Mutex
	ops    History
	folder *folder // nil unless a workload is folded
}

// NewRecorder starts the run's clock.
func NewRecorder() *Recorder { return &Recorder{began: time.Now()} }

// Now is the time since the run began.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Add records an operation. One without an End ends now.
func (r *Recorder) Add(op Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	op.End = cmp.Or(op.End, r.Now())
	if r.folder != nil && r.folder.takes(op) {
		r.folder.add(op)
		return
	}
	r.ops = append(r.ops, op)
}

// Fold keeps only a few bytes of each uneventful message of one workload, which publishes to one queue.
// Its history then cannot show the order or the timing of messages.
func (r *Recorder) Fold(workload, queue string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.folder = newFolder(workload, queue)
}

// History returns what has been recorded.
func (r *Recorder) History() History {
	r.mu.Lock()
	defer r.mu.Unlock()
	ops := slices.Clone(r.ops)
	if r.folder != nil {
		ops = append(ops, r.folder.history()...)
	}
	slices.SortStableFunc(ops, func(a, b Op) int { return cmp.Compare(a.End, b.End) })
	return ops
}
