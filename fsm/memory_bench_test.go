package fsm

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkHeldMemory reports the machine's heap for each message or key that it keeps.
func BenchmarkHeldMemory(b *testing.B) {
	const messages = 500_000
	for name, test := range map[string]struct {
		declare command.Command
		send    func(c *client, n int)
	}{
		"delay": {exchangeOf("x", routing.DelayedType, "x-delayed-type", "direct"), func(c *client, _ int) {
			c.sendWith("x", "", "body", "x-delay", 3_600_000+rand.IntN(86_400_000))
		}},
		"key": {declare("q", arguments("x-max-length", 0, "x-message-deduplication", true, "x-cache-size", messages)), func(c *client, n int) {
			c.sendWith("", "q", "body", "x-deduplication-header", strconv.Itoa(n))
		}},
		"stream": {stream("s"), func(c *client, _ int) { c.send("", "s", []byte("body")) }},
	} {
		b.Run(name, func(b *testing.B) {
			c := newClient(b, command.DefaultLimits())
			c.must(test.declare)
			before := heapBytes()
			for n := range messages {
				if test.send(c, n); n%500 == 499 {
					c.flush()
					c.wait(1)
				}
			}
			c.log = nil
			b.ReportMetric((heapBytes()-before)/messages, "B/message")
			b.ReportMetric(0, "ns/op")
			runtime.KeepAlive(c)
		})
	}
}
