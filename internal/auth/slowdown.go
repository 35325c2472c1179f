//go:build !race

package auth

const hashSlowdown = 1
