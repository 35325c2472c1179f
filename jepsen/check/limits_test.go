package check

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestLength(t *testing.T) {
	accepts(t, Length(5), did(history.Measure).counting(5))
	rejects(t, Length(5), "had 6 messages", did(history.Measure).counting(6))
}

func TestRate(t *testing.T) {
	// Two a second, and two at once, allow six in two seconds.
	confirmedWithin := func(count int, length time.Duration) (h history.History) {
		for number := range count {
			op := history.Op(publish(number))
			op.End = length
			h = append(h, op)
		}
		return h
	}
	if found := Rate(2).Find(confirmedWithin(6, 2*time.Second)); len(found) > 0 {
		t.Errorf("a legal history is rejected: %s", found[0].Text)
	}
	tooMany := confirmedWithin(7, 2*time.Second)
	if len(Rate(2).Find(tooMany)) == 0 {
		t.Error("seven publishes in two seconds are accepted")
	}
	tooMany[0].Outcome = history.Unknown
	if found := Rate(2).Find(tooMany); len(found) > 0 {
		t.Errorf("a publish in doubt counts: %s", found[0].Text)
	}
}
