package testcluster

import (
	"testing"
	"time"
)

// Patience bounds every wait. It is long, so that only a fault reaches it.
const Patience = 90 * time.Second

// Eventually polls until check returns nil, and otherwise fails the test with its last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		waited := time.Since(began)
		if waited > Patience {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(min(time.Millisecond+waited/10, 100*time.Millisecond))
	}
}

// Receive waits for a channel's next value, or its zero value once it is closed.
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
