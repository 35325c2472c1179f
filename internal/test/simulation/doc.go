// Package simulation runs whole clusters in one process, on a simulated network and
// disk and in virtual time. docs/internals/simulation.md describes it.
//
// It has only tests, which may import cluster, internal/session and jepsen/overlay.
package simulation
