package stomp

import "sync"

// fifo passes values from a connection's reader to its writer.
type fifo[T any] struct {
	mu     sync.Mutex
	values []T
}

func (f *fifo[T]) push(value T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.values = append(f.values, value)
}

// first leaves the value where it is.
func (f *fifo[T]) first() (value T, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.values) == 0 {
		return value, false
	}
	return f.values[0], true
}

// pop needs a value to be there.
func (f *fifo[T]) pop() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	value := f.values[0]
	clear(f.values[:1])
	f.values = f.values[1:]
	if len(f.values) == 0 {
		f.values = nil
	}
	return value
}
