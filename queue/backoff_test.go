package queue

import (
	"math"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestBackoffGrowsToItsMaximum(t *testing.T) {
	b := Backoff{Causes: Failed, Min: 100, Max: 250}
	got := []command.Millis{b.Delay(Failed, 1), b.Delay(Failed, 2), b.Delay(Failed, 3), b.Delay(Returned, 1)}
	if !slices.Equal(got, []command.Millis{100, 200, 250, 0}) {
		t.Error(got)
	}
	if got := (Backoff{Failed, MaxSpanMillis, MaxSpanMillis}).Delay(Failed, math.MaxUint32); got != MaxSpanMillis {
		t.Error(got)
	}
}
