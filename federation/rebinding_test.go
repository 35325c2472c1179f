package federation

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStartUnderABacklogHoldsUnmatchedMessagesAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var idle, behind rebinding
		idle.noteBuffer(0)
		idle.noteBuffer(5) // a reconnect
		behind.noteBuffer(5)
		if idle.lasts() || !behind.lasts() {
			t.Fatalf("without a backlog it lasts: %v, and with one: %v", idle.lasts(), behind.lasts())
		}
		time.Sleep(rebindingTime)
		behind.noteBuffer(5)
		if behind.lasts() {
			t.Error("a message that nobody wants would stop the link for good")
		}
	})
}
