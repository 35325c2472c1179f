//go:build linux

package scale

import (
	"context"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/cli/bench"
)

const persistent = 2

func (n *node) target() amqpclient.Target { return must(amqpclient.ParseURL(n.URL(), nil)) }

func (n *node) dial() *amqpclient.Conn { return n.dialInto("/") }

func (n *node) dialInto(vhost string) *amqpclient.Conn {
	target := n.target()
	target.VHost = vhost
	conn, err := amqpclient.Dial(n.b.Context(), target, "benchmark")
	check(n.b, err)
	n.b.Cleanup(conn.Abort)
	return conn
}

// workload is one queue at full speed, published to on the first node and consumed on the second.
func workload(nodes []*node, length time.Duration) bench.Config {
	config := bench.Config{
		Publishers: 1, Consumers: 1, Declarers: 1, Queues: 1, ExchangeType: "direct", QueueType: "quorum",
		SizeBytes: 1024, ConfirmWindow: 1000, Prefetch: 1000, Duration: length, Patience: time.Minute,
	}
	for _, n := range nodes {
		config.Targets = append(config.Targets, n.target())
	}
	return config
}

// run fails unless every message is accounted for.
func run(ctx context.Context, config bench.Config) (*bench.Result, error) {
	result, err := bench.Run(ctx, config)
	if err != nil {
		return nil, err
	}
	return result, result.Fault()
}

// declare makes durable queues.
func (n *node) declare(count int, name func(int) string) {
	conn := n.dial()
	n.pipeline(conn, count, func(i int) amqp.Method { return &amqp.QueueDeclare{Queue: name(i), Durable: true, NoWait: true} })
	check(n.b, conn.Close())
}

func appendMessage(frames []byte, conn *amqpclient.Conn, queue string, body []byte, expiration string) []byte {
	properties := amqp.Properties{Flags: amqp.HasDeliveryMode, DeliveryMode: persistent}
	if expiration != "" {
		properties.Flags, properties.Expiration = properties.Flags|amqp.HasExpiration, []byte(expiration)
	}
	frames = (&amqp.BasicPublish{RoutingKey: []byte(queue)}).AppendFrame(frames, amqpclient.Channel)
	frames = amqp.AppendContentHeader(frames, amqpclient.Channel, uint64(len(body)), properties.Append(nil))
	return amqp.AppendBody(frames, amqpclient.Channel, body, conn.FrameMax())
}

// fill leaves that many more messages of 64 bytes in a queue, a thousand at a time.
func (n *node) fill(queue string, thousands int, expiration func() string) {
	conn := n.dial()
	for range thousands {
		message := appendMessage(nil, conn, queue, make([]byte, 64), expiration())
		frames := make([]byte, 0, 1000*len(message))
		for range 1000 {
			frames = append(frames, message...)
		}
		check(n.b, conn.Write(frames))
	}
	check(n.b, conn.Close())
}

func never() string { return "" }

func depth(n *node, conn *amqpclient.Conn, queue string) int {
	var reply amqp.QueueDeclareOK
	check(n.b, conn.Call(&amqp.QueueDeclare{Queue: queue, Passive: true}, &reply))
	return int(reply.MessageCount)
}

func named(name string) func(int) string { return func(int) string { return name } }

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
		frames = amqp.AppendBody(frames, amqpclient.Channel, body, conn.FrameMax())
		if len(frames) >= 128<<10 || number == messages-1 {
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
