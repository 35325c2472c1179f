//go:build !linux

package dev

import "syscall"

// childAttributes keeps Ctrl-C from a node, which gets one signal from its parent instead.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
