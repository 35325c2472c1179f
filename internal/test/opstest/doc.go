// Package opstest tests each operation on a cluster of real processes, from the
// command line and under load. It has only tests.
package opstest
