//go:build linux

package scale

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

// The delays are spread at random over a day, which is the worst order for the schedule.
func BenchmarkPendingDelays(b *testing.B) {
	atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, messages int) {
		nodes := start(b, 3)
		conn, random := nodes[0].dial(), rand.New(rand.NewPCG(1, 0))
		check(b, conn.Call(&amqp.ExchangeDeclare{
			Exchange: "later", Type: "x-delayed-message", Durable: true, Arguments: amqp.Table{}.Append("x-delayed-type", amqp.String("direct")),
		}, new(amqp.ExchangeDeclareOK)))
		began := time.Now()
		check(b, flood(conn, "later", "key", messages, 64, func(dst amqp.Table, _ int) amqp.Table {
			return dst.Append("x-delay", amqp.Int64(time.Hour.Milliseconds()+random.Int64N((24*time.Hour).Milliseconds())))
		}))
		b.ReportMetric(float64(messages)/time.Since(began).Seconds(), "held/s")
		b.ReportMetric(largest(nodes, peak)/mib, "peak-MiB")

		n := nodes[1]
		n.Kill()
		b.ReportMetric(n.timeStart().Seconds(), "s-to-ready")
		if held := largest(nodes, func(n *node) float64 { return n.metric("warren_messages_held") }); held != float64(messages) {
			b.Fatalf("%v messages are held after the restart, of %d", held, messages)
		}
		b.ReportMetric(peak(n)/mib, "restart-MiB")
	})
}
