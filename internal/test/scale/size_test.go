//go:build linux

package scale

import (
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func atSizes(b *testing.B, sizes []int, measure func(b *testing.B, size int)) {
	for _, size := range sizes {
		b.Run(strconv.Itoa(size), func(b *testing.B) { measure(b, size) })
	}
}

func numbered(i int) string { return fmt.Sprintf("orders.region-%06d", i) }

func BenchmarkEmptyNode(b *testing.B) {
	testcluster.Binary(b)
	n := &node{Node: testcluster.New(b, 1).Nodes[0], b: b}
	b.ReportMetric(n.timeStart().Seconds(), "s-to-ready")
	b.ReportMetric(idleCPU([]*node{n}), "%cpu")
	b.ReportMetric(resident(n)/mib, "MiB")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkIdleQueues(b *testing.B) {
	atSizes(b, []int{10_000, 100_000}, func(b *testing.B, queues int) {
		nodes := start(b, 3)
		b.ReportMetric(idleCPU(nodes), "%cpu-before")
		before := largest(nodes, resident)
		nodes[0].declare(queues, numbered)
		b.ReportMetric(idleCPU(nodes), "%cpu")
		b.ReportMetric((largest(nodes, resident)-before)/float64(queues), "B/queue")
	})
}

var backlog = flag.Int("backlog", 100_000_000, "messages in BenchmarkBacklog, which also runs a tenth of them; each takes about 250 bytes of disk")

func BenchmarkBacklog(b *testing.B) {
	atSizes(b, []int{*backlog / 10_000 * 1000, *backlog / 1000 * 1000}, func(b *testing.B, messages int) {
		nodes := start(b, 3)
		nodes[0].declare(1, named("backlog"))
		began := time.Now()
		nodes[0].fill("backlog", messages/1000, never)
		b.ReportMetric(float64(messages)/time.Since(began).Seconds(), "filled/s")
		b.ReportMetric(largest(nodes, resident)/mib, "filled-MiB")
		b.ReportMetric(largest(nodes, peak)/mib, "peak-MiB")

		n := nodes[1]
		n.Kill()
		b.ReportMetric(n.timeStart().Seconds(), "s-to-ready")
		if found := depth(n, n.dial(), "backlog"); found != messages {
			b.Fatalf("%d messages after the restart, of %d", found, messages)
		}
		b.ReportMetric(peak(n)/mib, "restart-MiB")
		b.ReportMetric(n.metric("warren_snapshot_bytes")/mib, "snapshot-MiB")
		b.ReportMetric(n.metric("warren_store_bytes")/mib, "disk-MiB")
		b.ReportMetric(n.take("backlog", min(messages, 1_000_000), nil), "drained/s") // from pages that the restart has not read
	})
}

func BenchmarkBindings(b *testing.B) {
	for _, kind := range []string{"topic", "headers"} {
		b.Run(kind, func(b *testing.B) {
			atSizes(b, []int{1, 10_000, 100_000}, func(b *testing.B, bindings int) {
				config := workload(start(b, 3), 5*time.Second)
				config.ExchangeType, config.Bindings = kind, bindings
				result, err := run(b.Context(), config)
				check(b, err)
				b.ReportMetric(result.ConsumeRate, "msg/s")
			})
		})
	}
}

// Each connection consumes from a queue of its own, and is sent one message.
func BenchmarkConnections(b *testing.B) {
	atSizes(b, []int{500, 5000}, func(b *testing.B, count int) {
		nodes := start(b, 3)
		n := nodes[1]
		n.declare(count, numbered)
		before, began := resident(n), time.Now()
		conns := make([]*amqpclient.Conn, count)
		for i := range conns {
			conns[i] = n.dial()
			check(b, conns[i].Call(&amqp.BasicConsume{Queue: numbered(i)}, new(amqp.BasicConsumeOK)))
		}
		b.ReportMetric(float64(count)/time.Since(began).Seconds(), "opened/s")

		publisher := nodes[0].dial()
		var frames []byte
		for i := range conns {
			frames = appendMessage(frames, publisher, numbered(i), []byte(numbered(i)), "")
		}
		began = time.Now()
		check(b, publisher.Write(frames))
		for i, conn := range conns {
			var delivery amqpclient.Delivery
			check(b, conn.NextDelivery(&delivery, 64))
			if string(delivery.Body) != numbered(i) {
				b.Fatalf("the consumer of %s got %q", numbered(i), delivery.Body)
			}
		}
		b.ReportMetric(time.Since(began).Seconds()*1000, "ms-to-reach-all")
		b.ReportMetric(idleCPU(nodes), "%cpu")
		b.ReportMetric((resident(n)-before)/1024/float64(count), "KiB/connection")
	})
}
