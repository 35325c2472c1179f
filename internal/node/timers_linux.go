package node

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may end a timed sleep. Sockets and the disk still wake a node at once.
const timerSlack = time.Millisecond

// relaxTimers slows the Go runtime's own polling, which otherwise wakes a thread every 70 µs for
// as long as the node is busy. A program built with cgo cannot do this, and is only slower for it.
func relaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack.Nanoseconds()), 0)
}
