//go:build linux

package scale

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

// Both queues get the same messages, whose keys are as long as a UUID and all
// new. The window is full, so each key also evicts one. Rounds alternate, and
// the medians are compared.
func BenchmarkDeduplication(b *testing.B) {
	for _, size := range []int{256, 1024} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			atSizes(b, []int{10_000, 100_000, 1_000_000}, func(b *testing.B, window int) { compareDeduplication(b, size, window) })
		})
	}
}

func compareDeduplication(b *testing.B, size, window int) {
	const rounds = 5
	nodes := start(b, 3)
	nodes[0].declareWith("without", nil)
	nodes[0].declareWith("with", amqp.Table{}.Append("x-message-deduplication", amqp.Bool(true)).Append("x-cache-size", amqp.Int64(int64(window))))
	messages, rates := min(5*window, 1_000_000), map[string][]float64{}
	for round := range rounds + 1 {
		for _, queue := range []string{"without", "with"} {
			conn, sent := nodes[0].dial(), make(chan error, 1)
			go func() {
				var key []byte
				sent <- flood(conn, "", queue, messages, size, func(dst amqp.Table, number int) amqp.Table {
					key = fmt.Appendf(key[:0], "%036d", round*messages+number)
					return dst.Append("x-deduplication-header", amqp.Value{Kind: amqp.KindString, Data: key})
				})
			}()
			rates[queue] = append(rates[queue], nodes[1].take(queue, messages, nil))
			check(b, <-sent)
		}
	}
	median := func(queue string) float64 { return slices.Sorted(slices.Values(rates[queue][1:]))[rounds/2] } // the first fills the window
	b.ReportMetric(median("without"), "without-msg/s")
	b.ReportMetric(median("with"), "with-msg/s")
	b.ReportMetric(100*(1-median("with")/median("without")), "%cost")
	b.ReportMetric(largest(nodes, peak)/mib, "peak-MiB")
}
