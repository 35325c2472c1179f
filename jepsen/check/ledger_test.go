package check

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

func dropped(count int, reason string) step {
	return did(history.Dropped).counting(count).with(func(s *step) { s.Name = reason })
}

func TestLost(t *testing.T) {
	accepts(t, Lost, publish(1), publish(2).unknown(), deliver(1), ack(1).unknown(), emptied)
	rejects(t, Lost, "confirmed and never delivered", publish(1), emptied)
	rejects(t, Lost, "confirmed and never delivered", publish(1).unknown(), publish(1), emptied)
	rejects(t, Lost, "in r was confirmed", publish(1).to("q", "r"), deliver(1), ack(1), emptied)
	rejects(t, Lost, "never acked", publish(1).unknown(), deliver(1), emptied)
	rejects(t, Lost, "never acked", publish(1), deliver(1), ack(1).failed(), emptied)
	rejects(t, Lost, "could not be read to their end", emptied.failed())
}

func TestLostAllowsForCountedDrops(t *testing.T) {
	accepts(t, Lost, publish(1), publish(2), deliver(2), emptied, dropped(2, "maxlen"))
	rejects(t, Lost, "2 are missing, and 1 are counted", publish(1), publish(2), emptied, dropped(1, "maxlen"))
	rejects(t, Lost, "never delivered", publish(1), emptied, dropped(1, "maxlen").in("r"))
	rejects(t, Lost, "never delivered", publish(1), emptied, dropped(1, Refused))
}

func TestCountsExcuseNothingWhereMessagesCanBeNamed(t *testing.T) {
	rejects(t, together(Stream), "never delivered", publish(1), emptied, dropped(1, "maxlen"))
	rejects(t, together(Deduplicated(time.Minute)), "never delivered", publish(1).keyed("k"), emptied, dropped(1, "repeat"))
}

func TestOvercounted(t *testing.T) {
	accepts(t, Overcounted, publish(1), publish(2).unknown(), publish(3), deliver(3), ack(3).unknown(), emptied, dropped(3, "maxlen"))
	accepts(t, Overcounted, publish(1).failed(), emptied, dropped(1, Refused))
	rejects(t, Overcounted, "at most 1", publish(1), publish(2).failed(), emptied, dropped(2, "maxlen"))
	rejects(t, Overcounted, "at most 0", publish(1).unknown(), deliver(1), ack(1).unknown(), ack(1), emptied, dropped(1, "maxlen"))
}

func TestDrops(t *testing.T) {
	accepts(t, Drops, dropped(1, "maxlen").with(func(s *step) { s.Workload = "limits" }))
	rejects(t, Drops, "as expired, which nobody asked for", dropped(1, "expired").with(func(s *step) { s.Workload = Unasked }))
}

func TestAtLeastOnce(t *testing.T) {
	accepts(t, together(AtLeastOnce), publish(1), deliver(1), ack(1), deliver(1), ack(1), emptied)
	rejects(t, together(AtLeastOnce), "never delivered", publish(1), emptied)
}

// A folded history must get the same verdict as the whole one.
func TestFoldedHistories(t *testing.T) {
	fold := seeing(func(h history.History) history.History {
		recorder := history.NewRecorder()
		recorder.Fold("", "q")
		for _, op := range h {
			recorder.Add(op)
		}
		return recorder.History()
	}, together(Messages()))[0]
	accepts(t, fold, publish(1), deliver(1), ack(1), deliver(2), ack(2), publish(2).early(), emptied)
	accepts(t, fold, publish(1), deliver(1), ack(1).unknown(), deliver(1).again().on(101), ack(1), emptied)
	rejects(t, fold, "never delivered", publish(1), publish(2), deliver(2), ack(2), emptied)
	rejects(t, fold, "twice as new", publish(1), deliver(1), ack(1).unknown(), deliver(1), ack(1), emptied)
	rejects(t, fold, "came back", publish(1), deliver(1), ack(1), deliver(1).again(), emptied)
	rejects(t, fold, "another body", publish(1), deliver(1).with(func(s *step) { s.Damaged = true }), ack(1), emptied)
	rejects(t, fold, "rolled back", publish(1).failed(), deliver(1), ack(1), emptied)
}
