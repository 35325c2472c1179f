//go:build linux

package scale

import (
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

// One node meets a client that asks for several times its memory limit, and must stay below twice the limit.
func BenchmarkMemoryLimit(b *testing.B) {
	const limitMiB = 64
	for _, row := range []struct {
		name string
		act  func(n *node)
	}{
		{"unacked", func(n *node) { n.hoard(n.fillForHoarders()) }},
		{"publish", func(n *node) { n.fanOutUntilShort(10_000, "amq.fanout", "", nil) }},
		{"dead-letter", func(n *node) { n.fanOutUntilShort(1000, "", "expiring", nil) }},
		{"delay", func(n *node) { n.fanOutUntilShort(1000, "later", "", afterASecond) }},
		{"declares", (*node).declareUntilRefused},
		{"connections", (*node).floodFromMany},
	} {
		b.Run(row.name, func(b *testing.B) {
			n := start(b, 1, "--memory-limit", "64MiB")[0]
			row.act(n)
			b.ReportMetric(peak(n)/mib, "peak-MiB")
			if peak(n) > 2*limitMiB*mib {
				b.Errorf("the node took %.0f MiB, with a limit of %d", peak(n)/mib, limitMiB)
			}
		})
	}
}

// watchTime is how long a node that is short of memory gets to go further.
const watchTime = 5 * time.Second

func (n *node) fanOutUntilShort(queues int, exchange, key string, headers amqp.Table) {
	n.declareWideWithDetours(queues)
	conn := n.dial()
	go func() { _ = flood(conn, exchange, key, 50_000, 16, always(headers)) }() // it may be blocked until the benchmark ends
	n.AwaitLog("alarm raised")
	time.Sleep(watchTime)
}

func (n *node) declareUntilRefused() {
	conn := n.dial()
	for i := range 2000 {
		err := conn.Call(&amqp.QueueDeclare{Queue: numbered(i), Durable: true, Arguments: largeArguments}, new(amqp.QueueDeclareOK))
		if err != nil && strings.Contains(err.Error(), "low on memory") {
			return
		}
		check(n.b, err)
	}
}

// floodFromMany has 500 connections send a megabyte each, all at once.
func (n *node) floodFromMany() {
	const connections, each = 500, 10
	n.declare(1, named("q"))
	conns := make([]*amqpclient.Conn, connections)
	for i := range conns {
		conns[i] = n.dial()
	}
	sent := make(chan error, connections)
	for _, conn := range conns {
		go func() { sent <- flood(conn, "", "q", each, 100_000, always(nil)) }()
	}
	for range conns {
		check(n.b, <-sent)
	}
	n.awaitDepth("q", connections*each)
}
