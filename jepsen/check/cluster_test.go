package check

import (
	"testing"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestRecovery(t *testing.T) {
	accepts(t, Recovery, did(history.Recover))
	rejects(t, Recovery, "no full service", did(history.Recover), did(history.Recover).failed())
}

func TestCrashes(t *testing.T) {
	accepts(t, Crashes, did(history.Start))
	rejects(t, Crashes, "stopped by itself", did(history.Start), did(history.Crash))
}

func TestReplicas(t *testing.T) {
	hashes := func(a, b, c string) step {
		return step{Kind: history.Hashes, Outcome: history.OK, Hashes: map[string]string{"a1": a, "a2": b, "a3": c}}
	}
	accepts(t, Replicas, hashes("aa", "aa", "aa"), hashes("bb", "bb", "bb"))
	rejects(t, Replicas, "2 different states", hashes("aa", "bb", "aa"))
}

func TestExclusive(t *testing.T) {
	hold := did(history.Hold)
	accepts(t, Exclusive, did(history.Declare), hold, hold, hold.in("r").early(), did(history.Reclaim))
	rejects(t, Exclusive, "two owners", hold, hold.early())
	rejects(t, Exclusive, "messages of an earlier one", did(history.Declare).counting(1))
	rejects(t, Exclusive, "stayed locked", did(history.Reclaim).failed())
}
