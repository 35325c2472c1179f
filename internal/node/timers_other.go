//go:build !linux

package node

func relaxTimers() {}
