// Package beat lines up a node's regular chores, so that an idle process wakes once for all of
// them. Waking costs far more than any of the chores does.
//
// It imports only the standard library.
package beat

import (
	"context"
	"time"
)

// Until returns the wait for the next multiple of interval on the clock. It skips one that is
// very near, which a chore that woke a little early has already served.
func Until(interval time.Duration) time.Duration {
	now := time.Now()
	return now.Add(interval / 8).Truncate(interval).Add(interval).Sub(now)
}

// Wait waits that long, and tells whether ctx is still live.
func Wait(ctx context.Context, interval time.Duration) bool {
	select {
	case <-time.After(Until(interval)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
