//go:build linux

package scale

import (
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

// The same backlog is read through a follower, from a queue and from a stream.
func BenchmarkReplay(b *testing.B) {
	for _, kind := range []string{"quorum", "stream"} {
		var fromFirst amqp.Table
		if kind == "stream" {
			fromFirst = fromFirst.Append("x-stream-offset", amqp.String("first"))
		}
		b.Run(kind, func(b *testing.B) {
			atSizes(b, []int{100_000, 1_000_000, 10_000_000}, func(b *testing.B, messages int) {
				nodes := start(b, 3)
				nodes[0].declareWith("backlog", amqp.Table{}.Append("x-queue-type", amqp.String(kind)))
				nodes[0].fill("backlog", messages/1000, never)
				b.ReportMetric(largest(nodes, resident)/mib, "filled-MiB")
				b.ReportMetric(nodes[1].take("backlog", messages, fromFirst), "msg/s")
				b.ReportMetric(largest(nodes, peak)/mib, "peak-MiB")
			})
		})
	}
}
