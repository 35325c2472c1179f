package rates

import (
	"testing"
	"time"
)

func TestAChangeJustAfterAReadIsNoGrowthMinutesLater(t *testing.T) {
	var m meter
	var totals Totals
	now := time.Unix(1000, 0)
	read := func() Reading { return m.read(key{number: 1}, totals, now) }
	s := sweep{meter: &m, all: func(yield func(Reading) bool) { yield(read()) }}
	defer s.abandon()

	totals[Ready] = 5
	read()
	totals[Ready] = 10
	now = now.Add(time.Second)
	movedAt := now
	for range 30 {
		s.advance(movedAt, now)
		now = now.Add(Interval)
	}
	if growth := read().Rates[Ready]; growth != 0 {
		t.Errorf("an idle queue grows by %v/s", growth)
	}
}
