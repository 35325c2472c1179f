// Package scale holds the benchmarks behind docs/reference/performance.md. They run real
// nodes at a large size and at a tenth of it, and read their cost from /proc.
package scale
