package store

import (
	"fmt"
	"sync/atomic"
	"time"
)

// watchdogSteps splits the stall timeout, so that a pause of the whole process, which says
// nothing about the disk, uses up one step and not all of it.
const watchdogSteps = 4

// writable returns the reason why the store takes no more writes, if there is one.
func (s *Store) writable() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail stops all writing for good: after a failed sync nobody knows what the disk holds.
func (s *Store) fail(err error) error {
	if s.failure.CompareAndSwap(nil, &err) && s.options.OnFailure != nil {
		s.options.OnFailure(err)
	}
	return err
}

func (s *Store) damaged(name, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s", ErrDamaged, s.path(name), fmt.Sprintf(format, args...))
}

// write runs a change to the named file under the watchdog. Any error stops the store.
func (s *Store) write(name string, change func() error) error {
	if err := s.writable(); err != nil {
		return err
	}
	dog := &watchdog{store: s, name: name}
	timer := dog.arm(watchdogSteps)
	err := change()
	dog.done.Store(true)
	timer.Stop()
	if err != nil {
		return s.fail(fmt.Errorf("write %s: %w", s.path(name), err))
	}
	return s.writable()
}

type watchdog struct {
	store *Store
	name  string
	done  atomic.Bool
}

func (w *watchdog) arm(steps int) *time.Timer {
	s := w.store
	return time.AfterFunc(s.options.StallTimeout/watchdogSteps, func() {
		switch {
		case w.done.Load():
		case steps > 1:
			w.arm(steps - 1)
		default:
			_ = s.fail(fmt.Errorf("write %s: the disk has not answered for %v", s.path(w.name), s.options.StallTimeout))
			s.onHung.Do(func() { close(s.hung) })
		}
	})
}
