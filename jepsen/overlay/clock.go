package overlay

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// ClockVariable names a file of eight bytes: the seconds, in the machine's byte
// order, that a build with the Clock patches adds to its wall clock.
const ClockVariable = "JEPSEN_CLOCK_FILE"

// The file is mapped, so a write to it moves the clock of a running process at once.
const clockSource = `package time

import (
	"syscall"
	"unsafe"
)

var wallOffsetSeconds = mapWallOffset()

func mapWallOffset() *int64 {
	path, ok := syscall.Getenv("` + ClockVariable + `")
	if !ok {
		return new(int64)
	}
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		panic(err)
	}
	mapped, err := syscall.Mmap(fd, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*int64)(unsafe.Pointer(&mapped[0]))
}
`

// Clock returns patches to Go's time package that let the suite move one process's
// wall clock. The monotonic clock, and the machine's own, stay as they are.
func Clock(ctx context.Context) ([]Patch, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", "time").Output()
	if err != nil {
		return nil, fmt.Errorf("find Go's time package: %w", err)
	}
	dir := strings.TrimSpace(string(out))
	const reading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	return []Patch{
		{File: filepath.Join(dir, "time.go"), Old: reading, New: reading + "\tsec += *wallOffsetSeconds\n"},
		{File: filepath.Join(dir, "wall_offset.go"), New: clockSource},
	}, nil
}
