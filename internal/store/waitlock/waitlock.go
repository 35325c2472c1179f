// Package waitlock has the lock for code that holds one while it waits for a disk or a peer.
//
// Under testing/synctest, time stands still while a goroutine waits for a sync.Mutex, so a
// holder that waits for a simulated disk would never go on. A wait for this lock lets time pass.
//
// It imports only the standard library.
package waitlock

import "sync"

// Mutex is used like a sync.Mutex. It serves those who wait in their order.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

func (m *Mutex) slot() chan struct{} {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	return m.held
}

// Lock waits until the lock is free, and takes it.
func (m *Mutex) Lock() { m.slot() <- struct{}{} }

// TryLock takes the lock only if it is free.
func (m *Mutex) TryLock() bool {
	select {
	case m.slot() <- struct{}{}:
		return true
	default:
		return false
	}
}

// Unlock may be called by another goroutine than Lock was.
func (m *Mutex) Unlock() {
	select {
	case <-m.slot():
	default:
		panic("waitlock: unlock of a free lock")
	}
}
