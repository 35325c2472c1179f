package beat

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestChoresThatStartApartWakeTogether(t *testing.T) {
	for start, want := range map[time.Duration]time.Duration{
		0: time.Second, 300 * time.Millisecond: time.Second, 999 * time.Millisecond: 2 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			time.Sleep(start)
			if !Wait(t.Context(), time.Second) || time.Since(began) != want {
				t.Errorf("a chore from %v woke at %v, want %v", start, time.Since(began), want)
			}
		})
	}
}
