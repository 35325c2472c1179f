package dev

import "syscall"

// childAttributes keeps Ctrl-C from a node, which gets one signal from its
// parent instead, even if the parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
