package alarm

import (
	"os"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// AvailableMemory is the smaller of the machine's memory and the cgroup's limit.
func AvailableMemory() (bytes int64, err error) {
	available, err := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		available = min(available, limit)
	}
	return int64(available), err
}

// PaceCollector makes the garbage collector work harder well below the limit,
// so that garbage alone raises no alarm. GOMEMLIMIT overrides it.
func PaceCollector(limitBytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limitBytes / 10 * 8)
	}
}

// memoryInUse is what the runtime holds. Without cgo, that is all but the
// binary and the page cache, which the kernel can take back.
func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
