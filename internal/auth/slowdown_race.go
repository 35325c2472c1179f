//go:build race

package auth

// The race detector makes hashing about this much slower. With fewer iterations, a login
// takes a tested node about as long as it takes a released one.
const hashSlowdown = 10
