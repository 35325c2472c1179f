//go:build !linux

package cluster

// createdAt cannot tell: macOS lets a copy keep its original's time of creation.
func createdAt(string) int64 { return 0 }
