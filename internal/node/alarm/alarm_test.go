package alarm

import (
	"context"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

var quiet = slog.New(slog.DiscardHandler)

func TestAnAlarmDoesNotFlap(t *testing.T) {
	for isFloor, readings := range map[bool][]int64{
		true:  {100, 99, 101, 99, 109, 110, 100},
		false: {100, 101, 99, 101, 91, 90, 100},
	} {
		var changedAt []int
		step := 0
		w := &watch{
			limit: 100, isFloor: isFloor, logger: quiet,
			measure: func() (int64, error) { return readings[step], nil },
			set:     func(command.Resource, bool) { changedAt = append(changedAt, step) },
		}
		for step = range readings {
			w.check()
		}
		if !slices.Equal(changedAt, []int{1, 5}) {
			t.Errorf("%v: changed at %v", readings, changedAt)
		}
	}
}

func TestPollingQuickensNearTheLimit(t *testing.T) {
	for free, want := range map[int64]time.Duration{1 << 62: maxInterval, 2 << 30: 2 * time.Second, 1 << 20: minInterval} {
		w := &watch{isFloor: true, measure: func() (int64, error) { return free, nil }}
		if got := w.check(); got != want {
			t.Errorf("%d bytes free: waits %v", free, got)
		}
	}
}

func TestAFullVolumeBlocksFromTheStart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "made")
	volume, err := VolumeOf(dir)
	if err != nil {
		t.Fatal(err)
	}
	raised := map[command.Resource]bool{}
	m := New(Config{DataDir: dir, DiskFreeLimitBytes: volume.TotalBytes + 1, MemoryLimitBytes: 1 << 50, Logger: quiet,
		Set: func(r command.Resource, on bool) { raised[r] = on }})
	if status := m.Status(); !raised[command.Disk] || raised[command.Memory] || !status.DiskAlarm || status.DiskFreeBytes == 0 {
		t.Errorf("%v, %+v", raised, status)
	}
}

func TestTheMemoryAlarmClearsInAnIdleProcess(t *testing.T) {
	debug.FreeOSMemory()
	limit := memoryInUse() + 32<<20
	ballast := make([]byte, 64<<20)
	changes := make(chan bool, 2)
	m := New(Config{DataDir: t.TempDir(), MemoryLimitBytes: limit, Logger: quiet, Set: func(_ command.Resource, on bool) { changes <- on }})
	runtime.KeepAlive(ballast)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go m.Run(ctx)
	for _, want := range []bool{true, false} {
		select {
		case got := <-changes:
			if got != want {
				t.Fatalf("raised is %v", got)
			}
		case <-ctx.Done():
			t.Fatalf("raised never became %v", want)
		}
	}
}
