//go:build linux

package scale

import (
	"strconv"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/cli/bench"
)

const (
	quietRate = 200

	// A short window keeps a brief stall from hiding above the 99th percentile.
	eventWindow = 3 * time.Second
	loadWindow  = 10 * time.Second
)

// watchQuietClient reports the time from publish to delivery that a client with a queue
// of its own sees, while disturb runs through the same nodes.
func watchQuietClient(b *testing.B, nodes []*node, window time.Duration, disturb func()) {
	config := workload(nodes, window)
	config.Rate = quietRate
	var result *bench.Result
	done := make(chan error)
	go func() {
		var err error
		result, err = run(b.Context(), config)
		done <- err
	}()
	time.Sleep(window / 10)
	disturb()
	check(b, <-done)
	b.ReportMetric(result.DeliveryLatency.P50, "p50-ms")
	b.ReportMetric(result.DeliveryLatency.P99, "p99-ms")
	b.ReportMetric(result.DeliveryLatency.Max, "max-ms")
}

func BenchmarkFairnessUnderLoad(b *testing.B) {
	for _, load := range []struct {
		name         string
		size, window int
	}{{"flood", 1024, 100_000}, {"16MiB", 16 * mib, 4}} {
		b.Run(load.name, func(b *testing.B) {
			nodes := start(b, 3)
			config := workload(nodes, loadWindow*9/10)
			config.SizeBytes, config.ConfirmWindow = load.size, load.window
			watchQuietClient(b, nodes, loadWindow, func() {
				result, err := run(b.Context(), config)
				check(b, err)
				b.ReportMetric(result.ConsumeRate*float64(load.size)/mib, "other-MiB/s")
			})
		})
	}
}

func BenchmarkFairnessDuringRemoval(b *testing.B) {
	for _, removal := range []struct {
		name           string
		request, reply amqp.Method
	}{
		{"purge", &amqp.QueuePurge{Queue: "doomed"}, new(amqp.QueuePurgeOK)},
		{"delete", &amqp.QueueDelete{Queue: "doomed"}, new(amqp.QueueDeleteOK)},
	} {
		b.Run(removal.name, func(b *testing.B) {
			atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, messages int) {
				nodes := start(b, 3)
				nodes[0].declare(1, named("doomed"))
				nodes[0].fill("doomed", messages/1000, never)
				conn := nodes[0].dial()
				watchQuietClient(b, nodes, eventWindow, func() { check(b, conn.Call(removal.request, removal.reply)) })
			})
		})
	}
}

// All the messages are given the same moment to expire.
func BenchmarkFairnessDuringExpiry(b *testing.B) {
	atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, messages int) {
		nodes := start(b, 3)
		nodes[0].declare(1, named("doomed"))
		due := time.Now().Add(10 * time.Second)
		nodes[0].fill("doomed", messages/1000, func() string { return strconv.FormatInt(time.Until(due).Milliseconds(), 10) })
		conn := nodes[0].dial()
		time.Sleep(time.Until(due) - eventWindow/5)
		if found := depth(nodes[0], conn, "doomed"); found != messages {
			b.Fatalf("%d of %d messages are left before their time", found, messages)
		}
		watchQuietClient(b, nodes, eventWindow, func() {})
		if found := depth(nodes[0], conn, "doomed"); found != 0 {
			b.Fatalf("%d messages outlived the measurement", found)
		}
	})
}

// The state has that many queues, and a hundred times as many messages.
// Other traffic fills the log, which brings snapshots about.
func BenchmarkFairnessDuringSnapshot(b *testing.B) {
	atSizes(b, []int{10_000, 100_000}, func(b *testing.B, queues int) {
		nodes := start(b, 3)
		nodes[0].declare(queues, numbered)
		nodes[0].fill(numbered(0), queues/10, never)
		const taken = "warren_snapshot_duration_seconds"
		before := nodes[0].metric(taken)
		config := workload(nodes, loadWindow*9/10)
		config.Rate = 30_000
		watchQuietClient(b, nodes, loadWindow, func() {
			_, err := run(b.Context(), config)
			check(b, err)
		})
		snapshots := nodes[0].metric(taken) - before
		if snapshots == 0 {
			b.Fatal("no snapshot was taken during the measurement")
		}
		b.ReportMetric(snapshots, "snapshots")
	})
}
