package fsm

import (
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// BenchmarkApply is the machine's cost for one message: its publish, confirm, deliveries and acks.
func BenchmarkApply(b *testing.B) {
	const batch = 250
	for _, test := range []struct {
		name      string
		queues    int
		prefetch  uint16
		arguments amqp.Table
	}{
		{name: "one queue", queues: 1},
		{name: "a consumer that lags", queues: 1, prefetch: batch},
		{name: "ten queues", queues: 10},
		{name: "a window of keys", queues: 1, arguments: arguments("x-message-deduplication", true, "x-cache-size", 100_000)},
		{name: "keys without a window", queues: 1, arguments: arguments("x-message-deduplication", true)},
	} {
		b.Run(test.name, func(b *testing.B) {
			c := newClient(b, command.DefaultLimits())
			c.must(command.SelectConfirms{}, command.Qos{Prefetch: test.prefetch})
			for i := range test.queues {
				name := strconv.Itoa(i)
				c.must(declare(name, test.arguments), command.BindQueue{Source: "amq.fanout", Destination: name}, command.Consume{Queue: name, Tag: name})
			}
			e := command.Envelope{Exchange: []byte("amq.fanout"), Properties: []byte{0, 0}, Body: make([]byte, 64)}
			var effects []command.Effect
			var acked command.DeliveryTag
			ch := c.open[c.epoch].channel(1, 1)
			b.ReportAllocs()
			b.ResetTimer()
			for sent := 0; sent < b.N; {
				b.StopTimer()
				for range batch {
					sent++
					if test.arguments != nil {
						p := amqp.Properties{Flags: amqp.HasHeaders, Headers: arguments("x-deduplication-header", strconv.Itoa(sent))}
						e.Properties = p.Append(e.Properties[:0])
					}
					c.buffer.Publish(1, 0, &e)
				}
				if ch.LastTag > acked {
					c.buffer.Settle(1, command.Settle{Op: command.OpAck, First: acked + 1, Last: ch.LastTag})
					acked = ch.LastTag
				}
				entry := c.batch(c.epoch, 1, &c.buffer)
				c.buffer.Reset()
				c.index++
				b.StartTimer()
				effects = must(c.Apply(c.index, c.term, entry, effects[:0]))
			}
		})
	}
}
