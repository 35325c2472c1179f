package testcluster

import "syscall"

// childAttributes ends a child even when the test times out or is killed, and runs no clean-up.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
