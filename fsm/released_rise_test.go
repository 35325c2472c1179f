package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

// TestReleasedStateSurvivesTheRise raises the version halfway through each
// released log, and goes on with the rest. No recording says what must happen
// then, but the state must stay sound, and a restored replica must agree.
func TestReleasedStateSurvivesTheRise(t *testing.T) { eachRecording(t, replayWithRise) }

func replayWithRise(t *testing.T, r *recording) {
	straight, restored := r.newReplica(newReplica(t)), r.newReplica(newReplica(t))
	rise := len(r.entries) / 2
	for i, recorded := range r.entries {
		step := replayStep{t, uint64(i + 1), recorded}
		effects := straight.apply(step.index, step.term, step.entry)
		if others := restored.apply(step.index, step.term, step.entry); recordedEffects(effects) != recordedEffects(others) {
			step.fail("after the rise, a restored machine has other effects, %s", firstDifference(recordedEffects(effects), recordedEffects(others)))
		}
		if i == rise {
			// An entry of its own would move the later ones, whose indexes are the ids of epochs.
			raiseWithin(straight, step)
			raiseWithin(restored, step)
		}
		if i >= rise && (i-rise)%restoreInterval == 0 {
			checkInvariants(t, straight.Machine)
			if straight.Snapshot().Hash() != restored.Snapshot().Hash() {
				step.fail("after the rise, a restored machine has another state")
			}
			restored.restore(restored.Snapshot())
		}
	}
}

func raiseWithin(r *replica, s replayStep) {
	entry := command.ClusterEntry(command.RaiseVersion{MachineVersion: command.MachineVersion})
	command.Stamp(entry, r.Now(), r.Wall())
	if _, err := r.Apply(s.index, s.term, entry, nil); err != nil {
		s.fail("the rise stopped the machine: %v", err)
	}
}
