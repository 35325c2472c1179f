package waitlock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestVirtualTimePassesWhileOneWaitsForTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mutex
		m.Lock()
		if m.TryLock() {
			t.Fatal("a held lock was taken again")
		}
		start := time.Now()
		time.AfterFunc(time.Hour, m.Unlock)
		m.Lock()
		if waited := time.Since(start); waited != time.Hour {
			t.Fatalf("the lock came after %v", waited)
		}
	})
}
