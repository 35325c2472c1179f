// Package alarm watches a node's free disk space and memory use, and says when
// publishers must be blocked and when they may go on.
//
// It may import internal/command.
package alarm

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// A watch measures again before its margin could be gone at fillBytesPerSecond.
const (
	fillBytesPerSecond = 1 << 30
	minInterval        = 50 * time.Millisecond
	maxInterval        = 10 * time.Second
	raisedInterval     = 250 * time.Millisecond
	reliefInterval     = 5 * time.Second
)

// Config says what to watch.
type Config struct {
	DataDir            string
	DiskFreeLimitBytes int64
	MemoryLimitBytes   int64
	Set                func(resource command.Resource, raised bool) // called on each change
	Logger             *slog.Logger
}

// Status is the latest measurements, with their limits.
type Status struct {
	DiskFreeBytes, DiskFreeLimitBytes int64
	MemoryUsedBytes, MemoryLimitBytes int64
	DiskAlarm, MemoryAlarm            bool
}

// Monitor watches both resources.
type Monitor struct{ disk, memory *watch }

// New measures once, so that a node that starts short is blocked from the start.
func New(c Config) *Monitor {
	m := &Monitor{
		disk: &watch{
			resource: command.Disk, limit: c.DiskFreeLimitBytes, isFloor: true, set: c.Set, logger: c.Logger,
			measure: func() (int64, error) {
				volume, err := VolumeOf(c.DataDir)
				return volume.FreeBytes, err
			},
		},
		memory: &watch{
			resource: command.Memory, limit: c.MemoryLimitBytes, set: c.Set, logger: c.Logger,
			measure: func() (int64, error) { return memoryInUse(), nil },
			// A blocked node allocates little, so nothing else would prompt a collection.
			relieve: debug.FreeOSMemory,
		},
	}
	m.disk.check()
	m.memory.check()
	return m
}

// Run watches until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var watches sync.WaitGroup
	watches.Go(func() { m.disk.run(ctx) })
	watches.Go(func() { m.memory.run(ctx) })
	watches.Wait()
}

// Status may be called from any goroutine.
func (m *Monitor) Status() Status {
	return Status{
		DiskFreeBytes: m.disk.latest.Load(), DiskFreeLimitBytes: m.disk.limit, DiskAlarm: m.disk.raised.Load(),
		MemoryUsedBytes: memoryInUse(), MemoryLimitBytes: m.memory.limit, MemoryAlarm: m.memory.raised.Load(),
	}
}

// watch holds one resource to its limit.
type watch struct {
	resource command.Resource
	limit    int64
	isFloor  bool // the measure must stay above the limit, not below
	measure  func() (int64, error)
	relieve  func() // optional; tried now and then while the alarm is raised
	set      func(command.Resource, bool)
	logger   *slog.Logger

	latest     atomic.Int64
	raised     atomic.Bool
	failing    bool
	relievedAt time.Time
}

func (w *watch) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.check()):
		}
	}
}

// check measures, and returns how long the next check can wait.
func (w *watch) check() time.Duration {
	if w.raised.Load() && w.relieve != nil && time.Since(w.relievedAt) >= reliefInterval {
		w.relieve()
		w.relievedAt = time.Now()
	}
	measured, err := w.measure()
	if err != nil && !w.failing {
		w.logger.Warn("cannot measure, so the alarm stays as it is", "resource", w.resource, "error", err)
	}
	w.failing = err != nil
	if w.failing {
		return time.Second
	}
	w.latest.Store(measured)
	margin := w.limit - measured
	if w.isFloor {
		margin = -margin
	}
	switch raised := w.raised.Load(); {
	case !raised && margin < 0:
		w.change(true, slog.LevelWarn, "alarm raised: publishers are blocked")
	case raised && margin >= w.limit/10: // the gap keeps the alarm from flapping
		w.change(false, slog.LevelInfo, "alarm cleared")
	}
	if w.raised.Load() {
		return raisedInterval
	}
	seconds := min(float64(margin)/fillBytesPerSecond, maxInterval.Seconds())
	return max(time.Duration(seconds*float64(time.Second)), minInterval)
}

func (w *watch) change(raised bool, level slog.Level, message string) {
	w.raised.Store(raised)
	w.set(w.resource, raised)
	measure := "used_bytes"
	if w.isFloor {
		measure = "free_bytes"
	}
	w.logger.Log(context.Background(), level, message, "resource", w.resource, measure, w.latest.Load(), "limit_bytes", w.limit)
}
