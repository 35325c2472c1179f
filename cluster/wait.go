package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// broadcast wakes all who wait for it. Take wait before reading the state that it guards.
type broadcast struct {
	mu      sync.Mutex
	channel chan struct{}
}

func (b *broadcast) wait() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel == nil {
		b.channel = make(chan struct{})
	}
	return b.channel
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel != nil {
		close(b.channel)
		b.channel = nil
	}
}

// until waits for a condition that changes only with the broadcast.
func (b *broadcast) until(ctx context.Context, holds func() bool) error {
	for {
		changed := b.wait()
		if holds() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wakeup wakes one goroutine, and remembers the call until that listens.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (b wakeup) wake() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// clear forgets a call that nobody has heard.
func (b wakeup) clear() {
	select {
	case <-b:
	default:
	}
}

// pause waits for d or for wake, which may be nil. It tells whether ctx is still live.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// backoff is the wait before trying again something that has failed since start.
func backoff(start time.Time, longest time.Duration) time.Duration {
	return min(2*time.Millisecond+time.Since(start)/4, longest)
}

// await is future.Error with a way out: raft abandons some futures when it shuts down.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// together runs each function in a goroutine of its own, and waits for all.
func together(work ...func()) {
	var running sync.WaitGroup
	for _, w := range work {
		running.Go(w)
	}
	running.Wait()
}
