package cluster

import (
	"time"

	"github.com/warren-broker/warren/fsm"
)

// While several vhosts want work done, the work that can wait rests between its
// steps. Without that it fills every replica's processors at once, and a quiet
// client waits behind it at each stage of its message's way.
const (
	// A rest follows from the time that its step took, up to this.
	longestCountedStep = 20 * time.Millisecond

	// Writing or hashing a snapshot rests twice as long as it works.
	snapshotStep       = time.Millisecond
	snapshotRestFactor = 2
)

// isContended is false once entries stop coming, though the machine's time then stands still.
func (r *replica) isContended() (contended bool) {
	r.with(func(m *fsm.Machine) { contended = m.Contended() && time.Since(r.appliedAt) < time.Second })
	return contended
}

// restAfter follows a step that began at a moment.
func (r *replica) restAfter(began time.Time, factor time.Duration) {
	took := min(time.Since(began), longestCountedStep)
	if r.isContended() {
		pause(r.ctx, factor*took, nil)
	}
}

// capture takes a snapshot for one goroutine to read. The caller holds mu.
func (r *replica) capture() *fsm.Snapshot {
	state, began := r.machine.Snapshot(), time.Now()
	state.Rest = func() {
		if time.Since(began) >= snapshotStep {
			r.restAfter(began, snapshotRestFactor)
			began = time.Now()
		}
	}
	return state
}
