package bench

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what the broker's processes took of the machine.
type Usage struct {
	CPUMicrosEach  float64  `json:"cpu_us_per_delivery"`        // of all together
	LargestRSSMiB  float64  `json:"largest_rss_mib"`            // when publishing ended
	IdleCPUPercent *float64 `json:"idle_cpu_percent,omitempty"` // of one core, in the second half of the rest
}

type reading struct {
	cpu             time.Duration
	largestRSSBytes int
}

func readUsage(pids []int) (r reading, err error) {
	for _, pid := range pids {
		var stat procfs.ProcStat
		process, err := procfs.NewProc(pid)
		if err == nil {
			stat, err = process.Stat()
		}
		if err != nil {
			return r, fmt.Errorf("--pids: no process %d can be read: %w", pid, err)
		}
		r.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		r.largestRSSBytes = max(r.largestRSSBytes, stat.ResidentMemory())
	}
	return r, nil
}

// meter follows the broker's processes through a run.
type meter struct {
	pids   []int
	broken bool // a process has gone, and its share with it

	loaded          time.Duration // of CPU, from the first publish to the last delivery
	largestRSSBytes int
	idleCPUPercent  *float64
}

func (m *meter) read() reading {
	r, err := readUsage(m.pids)
	m.broken = m.broken || err != nil
	return r
}

// rest leaves the first half of the time for the broker to settle.
func (m *meter) rest(ctx context.Context, total time.Duration) error {
	if total == 0 {
		return nil
	}
	var before reading
	var since time.Time
	for range 2 {
		before, since = m.read(), time.Now()
		select {
		case <-time.After(total / 2):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	m.idleCPUPercent = new(hundredths(100 * (m.read().cpu - before.cpu).Seconds() / time.Since(since).Seconds()))
	return nil
}

func (m *meter) usage(deliveries int64) *Usage {
	if len(m.pids) == 0 || m.broken || deliveries == 0 {
		return nil
	}
	return &Usage{
		CPUMicrosEach:  hundredths(float64(m.loaded.Microseconds()) / float64(deliveries)),
		LargestRSSMiB:  hundredths(float64(m.largestRSSBytes) / (1 << 20)),
		IdleCPUPercent: m.idleCPUPercent,
	}
}

func hundredths(n float64) float64 { return math.Round(100*n) / 100 }
