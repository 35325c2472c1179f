//go:build linux

package scale

import (
	"flag"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/cli/bench"
)

var endure = flag.Duration("endure", time.Minute, "how long BenchmarkEndurance keeps up the full load")

// Memory and disk level off if their peaks in the two halves of the run agree.
// Nothing holds the publisher to the consumer's pace, so the disk may also hold a backlog.
func BenchmarkEndurance(b *testing.B) {
	nodes := start(b, 3)
	term := func(n *node) float64 { return n.metric("warren_raft_term") }
	disk := func(n *node) float64 { return n.metric("warren_store_bytes") }
	queued := func(n *node) float64 { return n.metric("rabbitmq_queue_messages") }
	firstTerm := largest(nodes, term)

	var result *bench.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = run(b.Context(), workload(nodes, *endure))
		done <- err
	}()
	for _, half := range []string{"first", "second"} {
		var mostMemory, mostDisk, mostQueued float64
		for end := time.Now().Add(*endure / 2); time.Now().Before(end); time.Sleep(time.Second) {
			mostMemory, mostDisk = max(mostMemory, largest(nodes, resident)), max(mostDisk, largest(nodes, disk))
			mostQueued = max(mostQueued, largest(nodes, queued))
		}
		b.ReportMetric(mostMemory/mib, half+"-half-MiB")
		b.ReportMetric(mostDisk/mib, half+"-half-disk-MiB")
		b.ReportMetric(mostQueued, half+"-half-queued")
	}
	check(b, <-done)
	b.ReportMetric(result.ConsumeRate, "msg/s")
	b.ReportMetric(largest(nodes, term)-firstTerm, "elections")
}

// A dashboard and a Prometheus are stood in for by their requests, at a higher rate than theirs.
func BenchmarkPolling(b *testing.B) {
	for _, polled := range []bool{false, true} {
		b.Run(map[bool]string{false: "without", true: "with"}[polled], func(b *testing.B) {
			nodes := start(b, 3)
			nodes[0].declare(10_000, numbered)
			var result *bench.Result
			done := make(chan error, 1)
			go func() {
				var err error
				result, err = run(b.Context(), workload(nodes, 15*time.Second))
				done <- err
			}()
			for ; polled && len(done) == 0; time.Sleep(time.Second) {
				poll(nodes)
			}
			check(b, <-done)
			b.ReportMetric(result.ConsumeRate, "msg/s")
		})
	}
}

func poll(nodes []*node) {
	for _, n := range nodes {
		n.metric("warren_ready")
	}
	for _, path := range []string{"/api/overview", "/api/nodes", "/api/queues?page=1&page_size=100&sort=messages"} {
		if status, answer := nodes[0].HTTP("GET", path, ""); status != 200 {
			nodes[0].b.Fatalf("%s: %d %s", path, status, answer)
		}
	}
}
