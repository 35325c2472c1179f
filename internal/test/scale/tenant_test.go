//go:build linux

package scale

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

var percent = flag.Int("percent", 100, "the size of what the other tenant does in the Fairness benchmarks")

var (
	afterASecond   = amqp.Table{}.Append("x-delay", amqp.Int64(1000))
	largeArguments = amqp.Table{}.Append("note", amqp.String(strings.Repeat("x", 100_000)))
)

func scaled(size int) int { return max(size**percent/100, 1) }

// A tenant prepares in the vhost "/", and returns what it does while the quiet client is watched.
type tenant func(b *testing.B, nodes []*node) (disturb func())

func BenchmarkFairnessBesideATenant(b *testing.B) {
	for _, row := range []struct {
		name    string
		prepare tenant
		flags   []string
	}{
		{"fanout", burstToAFanout, nil},
		{"delete-exchange", deleteWithBindings(&amqp.ExchangeDelete{Exchange: "events"}, new(amqp.ExchangeDeleteOK), 50_000), nil},
		{"delete-queue", deleteWithBindings(&amqp.QueueDelete{Queue: numbered(0)}, new(amqp.QueueDeleteOK), 1), nil},
		{"close-unacked", closeWithUnacked, nil},
		{"policy", policyAmongMany, nil},
		{"node-death", deathWithSubscribers, nil},
		{"never-acks", neverAck, []string{"--memory-limit", "200MiB"}},
		{"dead-letter-fanout", fanOutLater("", "expiring", nil), nil},
		{"delayed-fanout", fanOutLater("later", "", afterASecond), nil},
		{"large-declares", declareLarge, nil},
		{"quota", fillToTheQuota, nil},
	} {
		b.Run(row.name, func(b *testing.B) {
			nodes := start(b, 3, row.flags...)
			watchQuietClient(b, nodes, eventWindow, row.prepare(b, nodes))
			b.ReportMetric(largest(nodes[:2], peak)/mib, "peak-MiB")
		})
	}
}

func (n *node) api(method, path, body string) {
	if status, answer := n.HTTP(method, "/api/"+path, body); status >= 300 {
		n.b.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
}

// pipeline sends requests without waiting for replies, and returns once all have applied.
func (n *node) pipeline(conn *amqpclient.Conn, count int, request func(i int) amqp.Method) {
	var frames []byte
	for i := range count {
		frames = request(i).AppendFrame(frames, amqpclient.Channel)
		if len(frames) >= 64<<10 || i == count-1 {
			check(n.b, conn.Write(frames))
			frames = frames[:0]
		}
	}
	check(n.b, conn.Call(&amqp.BasicQos{}, new(amqp.BasicQosOK)))
}

// declareWide binds so many new queues to amq.fanout.
func (n *node) declareWide(queues int) {
	n.declare(queues, numbered)
	n.pipeline(n.dial(), queues, func(i int) amqp.Method {
		return &amqp.QueueBind{Queue: numbered(i), Exchange: "amq.fanout", NoWait: true}
	})
}

func (n *node) awaitDepth(queue string, want int) {
	conn := n.dial()
	for deadline := time.Now().Add(10 * time.Minute); depth(n, conn, queue) != want; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.b.Fatalf("%s never had %d messages", queue, want)
		}
	}
}

func always(headers amqp.Table) func(amqp.Table, int) amqp.Table {
	return func(dst amqp.Table, _ int) amqp.Table { return append(dst, headers...) }
}

func burstToAFanout(b *testing.B, nodes []*node) func() {
	const messages = 2000
	nodes[0].declareWide(scaled(10_000))
	return func() {
		check(b, flood(nodes[0].dial(), "amq.fanout", "", messages, 16, always(nil)))
		nodes[0].awaitDepth(numbered(0), messages)
	}
}

func deleteWithBindings(request, reply amqp.Method, queues int) tenant {
	return func(b *testing.B, nodes []*node) func() {
		n, conn := nodes[0], nodes[0].dial()
		n.declare(scaled(queues), numbered)
		check(b, conn.Call(&amqp.ExchangeDeclare{Exchange: "events", Type: "topic", Durable: true}, new(amqp.ExchangeDeclareOK)))
		n.pipeline(conn, scaled(300_000), func(i int) amqp.Method {
			return &amqp.QueueBind{Queue: numbered(i % scaled(queues)), Exchange: "events", RoutingKey: fmt.Sprintf("a.%d.b", i), NoWait: true}
		})
		return func() { check(b, conn.Call(request, reply)) }
	}
}

// A million deliveries need four consumers, under the default max-unacked-per-channel.
const hoarders = 4

func (n *node) fillForHoarders() (each int) {
	n.declareWide(hoarders)
	each = scaled(1_000_000) / hoarders
	check(n.b, flood(n.dial(), "amq.fanout", "", each, 1, always(nil)))
	return each
}

// hoard reads so many deliveries on each connection, and acks none.
func (n *node) hoard(each int) (conns []*amqpclient.Conn) {
	for i := range hoarders {
		conn := n.dial()
		check(n.b, conn.Call(&amqp.BasicConsume{Queue: numbered(i)}, new(amqp.BasicConsumeOK)))
		var delivery amqpclient.Delivery
		for range each {
			check(n.b, conn.NextDelivery(&delivery, 0))
		}
		conns = append(conns, conn)
	}
	return conns
}

func neverAck(_ *testing.B, nodes []*node) func() {
	each := nodes[0].fillForHoarders()
	return func() { nodes[0].hoard(each) }
}

func closeWithUnacked(_ *testing.B, nodes []*node) func() {
	each := nodes[0].fillForHoarders()
	conns := nodes[0].hoard(each)
	return func() {
		for _, conn := range conns {
			conn.Abort()
		}
		for i := range conns {
			nodes[0].awaitDepth(numbered(i), each)
		}
	}
}

func policyAmongMany(_ *testing.B, nodes []*node) func() {
	n := nodes[0]
	n.declare(scaled(100_000), numbered)
	policies := make([]string, 100)
	for i := range policies {
		policies[i] = fmt.Sprintf(`{"name":"p%d","pattern":"^other%[1]d","definition":{"max-length":9}}`, i)
	}
	n.api("POST", "definitions/%2F", `{"policies":[`+strings.Join(policies, ",")+`]}`)
	return func() { n.api("PUT", "policies/%2F/all", `{"pattern":"^orders","definition":{"max-length":5}}`) }
}

// Each subscriber has an exclusive queue, bound to a topic. The quiet client does not use their node.
func deathWithSubscribers(b *testing.B, nodes []*node) func() {
	const connections = 60
	each, doomed := scaled(60_000)/connections, nodes[2]
	for first := 0; first < connections*each; first += each {
		doomed.pipeline(doomed.dial(), 3*each, func(i int) amqp.Method {
			name := numbered(first + i/3)
			return [...]amqp.Method{
				&amqp.QueueDeclare{Queue: name, Exclusive: true, NoWait: true},
				&amqp.QueueBind{Queue: name, Exchange: "amq.topic", RoutingKey: name, NoWait: true},
				&amqp.BasicConsume{Queue: name, ConsumerTag: name, NoWait: true},
			}[i%3]
		})
	}
	return func() {
		doomed.Kill()
		testcluster.Eventually(b, "the subscribers' queues are gone", func() error {
			if _, answer := nodes[0].HTTP("GET", "/api/queues/%2F?page=1&page_size=1&columns=name", ""); !strings.Contains(answer, `"total_count":0`) {
				return fmt.Errorf("the list is %s", answer)
			}
			return nil
		})
	}
}

// declareWideWithDetours adds two ways to amq.fanout that take a second: the queue "expiring", and the exchange "later".
func (n *node) declareWideWithDetours(queues int) {
	conn := n.dial()
	n.declareWith("expiring", amqp.Table{}.Append("x-message-ttl", amqp.Int64(1000)).Append("x-dead-letter-exchange", amqp.String("amq.fanout")))
	check(n.b, conn.Call(&amqp.ExchangeDeclare{
		Exchange: "later", Type: "x-delayed-message", Durable: true, Arguments: amqp.Table{}.Append("x-delayed-type", amqp.String("fanout")),
	}, new(amqp.ExchangeDeclareOK)))
	check(n.b, conn.Call(&amqp.ExchangeBind{Source: "later", Destination: "amq.fanout"}, new(amqp.ExchangeBindOK)))
	n.declareWide(queues)
}

func fanOutLater(exchange, key string, headers amqp.Table) tenant {
	return func(b *testing.B, nodes []*node) func() {
		n, messages := nodes[0], scaled(5000)
		n.declareWideWithDetours(1000)
		return func() {
			check(b, flood(n.dial(), exchange, key, messages, 16, always(headers)))
			n.awaitDepth(numbered(0), messages)
		}
	}
}

func declareLarge(_ *testing.B, nodes []*node) func() {
	return func() {
		nodes[0].pipeline(nodes[0].dial(), scaled(2000), func(i int) amqp.Method {
			return &amqp.QueueDeclare{Queue: numbered(i), Durable: true, Arguments: largeArguments, NoWait: true}
		})
	}
}

// The tenant floods a stream until it is blocked, and stays so.
func fillToTheQuota(b *testing.B, nodes []*node) func() {
	n, quota := nodes[0], scaled(256*mib)
	n.declareWith("log", amqp.Table{}.Append("x-queue-type", amqp.String("stream")))
	n.api("PUT", "vhost-limits/%2F/max-stored-bytes", `{"value":`+strconv.Itoa(quota)+`}`)
	conn := n.dial()
	return func() {
		go func() { _ = flood(conn, "", "log", quota, 1024, always(nil)) }() // it fails when the benchmark ends
		testcluster.Eventually(b, "the tenant is blocked", func() error {
			if n.metric("warren_blocked_connections") != 1 {
				return fmt.Errorf("the stream has %d messages", depth(n, n.dial(), "log"))
			}
			return nil
		})
	}
}
