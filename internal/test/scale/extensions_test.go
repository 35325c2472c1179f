//go:build linux

package scale

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

func (n *node) declareWith(queue string, arguments amqp.Table) {
	conn := n.dial()
	check(n.b, conn.Call(&amqp.QueueDeclare{Queue: queue, Durable: true, Arguments: arguments}, new(amqp.QueueDeclareOK)))
	check(n.b, conn.Close())
}

// flood publishes messages of some size, each with headers of its own.
func flood(conn *amqpclient.Conn, exchange, key string, messages, size int, headers func(dst amqp.Table, number int) amqp.Table) error {
	properties := amqp.Properties{Flags: amqp.HasDeliveryMode | amqp.HasHeaders, DeliveryMode: persistent}
	method := (&amqp.BasicPublish{Exchange: []byte(exchange), RoutingKey: []byte(key)}).AppendFrame(nil, amqpclient.Channel)
	var frames, encoded []byte
	body := make([]byte, size)
	for number := range messages {
		properties.Headers = headers(properties.Headers[:0], number)
		encoded = properties.Append(encoded[:0])
		frames = amqp.AppendContentHeader(append(frames, method...), amqpclient.Channel, uint64(size), encoded)
		if frames = amqp.AppendBody(frames, amqpclient.Channel, body, conn.FrameMax()); len(frames) >= 128<<10 || number == messages-1 {
			if err := conn.Write(frames); err != nil {
				return err
			}
			frames = frames[:0]
		}
	}
	// A close has a time limit, and wide fan-outs may take longer.
	if err := conn.Call(&amqp.BasicQos{}, new(amqp.BasicQosOK)); err != nil {
		return err
	}
	return conn.Close()
}

// take consumes so many messages, and returns how many that were a second.
func (n *node) take(queue string, messages int, arguments amqp.Table) float64 {
	const prefetch = 2000
	conn, began := n.dial(), time.Now()
	check(n.b, conn.Call(&amqp.BasicQos{PrefetchCount: prefetch}, new(amqp.BasicQosOK)))
	check(n.b, conn.Call(&amqp.BasicConsume{Queue: queue, Arguments: arguments}, new(amqp.BasicConsumeOK)))
	var delivery amqpclient.Delivery
	for taken := 1; taken <= messages; taken++ {
		if err := conn.NextDelivery(&delivery, 0); err != nil {
			n.b.Fatalf("after %d of %d messages: %v", taken-1, messages, err)
		}
		if taken%(prefetch/4) == 0 || taken == messages {
			check(n.b, conn.Send(&amqp.BasicAck{DeliveryTag: delivery.DeliveryTag, Multiple: true}))
		}
	}
	check(n.b, conn.Close())
	return float64(messages) / time.Since(began).Seconds()
}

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
