//go:build !record

package schema

const recording = false
