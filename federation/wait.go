package federation

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// signal wakes one goroutine, once for any number of raises.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sleep returns an error if ctx ends first.
func sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// every makes a task that runs a step after each pause, until it fails.
func every(pause time.Duration, step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			if err := sleep(ctx, pause); err != nil {
				return err
			}
			if err := step(ctx); err != nil {
				return err
			}
		}
	}
}

// restAfter keeps work that is redone on every change to a fifth of the time.
func restAfter(ctx context.Context, began time.Time) {
	_ = sleep(ctx, min(max(4*time.Since(began), 10*time.Millisecond), time.Second)) // the caller's next wait sees the end
}

// backoff is a pause that doubles. The zero value starts at the shortest.
type backoff struct{ last time.Duration }

func (b *backoff) next(longest time.Duration) time.Duration {
	b.last = min(max(2*b.last, 50*time.Millisecond), longest)
	return b.last - rand.N(b.last/4)
}

// withGrace gives a context that ends a while after its parent.
func withGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// together runs tasks until one returns, stops the others, and gives the first's error.
func together(ctx context.Context, tasks ...func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { cancel(task(ctx)) })
	}
	running.Wait()
	return context.Cause(ctx)
}

// maxHeldBytes bounds the messages that a link has in memory, but for the latest.
const maxHeldBytes = 64 << 20

// allowance makes one goroutine wait while too many bytes are held.
type allowance struct {
	heldBytes atomic.Int64
	freed     signal
}

func (a *allowance) take(ctx context.Context, bytes int) error {
	for a.heldBytes.Load() > maxHeldBytes {
		select {
		case <-a.freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	a.heldBytes.Add(int64(bytes))
	return nil
}

func (a *allowance) free(bytes int) {
	a.heldBytes.Add(-int64(bytes))
	a.freed.raise()
}

// mailbox passes items, and then an error, from a goroutine that must not wait.
type mailbox[T any] struct {
	arrived signal
	mu      sync.Mutex
	items   []T
	err     error
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{arrived: newSignal()} }

func (m *mailbox[T]) put(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err == nil {
		m.items = append(m.items, item)
		m.arrived.raise()
	}
}

func (m *mailbox[T]) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err == nil {
		m.err = err
		m.arrived.raise()
	}
}

func (m *mailbox[T]) take() (items []T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	items, m.items = m.items, nil
	return items, m.err
}
