//go:build linux

package scale

import (
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

const (
	quietRate = 200

	// A short window keeps a brief stall from hiding above the 99th percentile.
	eventWindow = 3 * time.Second
	loadWindow  = 10 * time.Second
)

// watchQuietClient reports the time from publish to delivery that a client with a vhost of
// its own sees, for as long as disturb runs through the same nodes, and at least for window.
func watchQuietClient(b *testing.B, nodes []*node, window time.Duration, disturb func()) {
	stop := startQuietClient(nodes[0], nodes[1])
	end := time.Now().Add(window)
	time.Sleep(window / 10)
	began := time.Now()
	disturb()
	b.ReportMetric(time.Since(began).Seconds(), "other-s")
	time.Sleep(max(time.Until(end), window/10))
	waits := stop()
	slices.Sort(waits)
	for unit, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
		b.ReportMetric(waits[int(share*float64(len(waits)-1))].Seconds()*1000, unit)
	}
}

// startQuietClient publishes at quietRate. A wait counts from when its message was
// due, so that a stall of the publisher counts too. Stop returns once all have arrived.
func startQuietClient(from, to *node) (stop func() []time.Duration) {
	const interval, last = time.Second / quietRate, "last"
	b := from.b
	from.api("PUT", "vhosts/quiet", "{}")
	publisher, consumer := from.dialInto("quiet"), to.dialInto("quiet")
	check(b, consumer.Call(&amqp.QueueDeclare{Queue: "work", Durable: true}, new(amqp.QueueDeclareOK)))
	check(b, consumer.Call(&amqp.BasicConsume{Queue: "work"}, new(amqp.BasicConsumeOK)))
	began, ended := time.Now(), make(chan error, 2)
	var stopping atomic.Bool
	go func() {
		var err error
		for due := began; err == nil && !stopping.Load(); due = due.Add(interval) {
			time.Sleep(time.Until(due))
			err = publisher.Write(appendMessage(nil, publisher, "work", make([]byte, 1024), ""))
		}
		ended <- errors.Join(err, publisher.Write(appendMessage(nil, publisher, "work", []byte(last), "")))
	}()
	var waits []time.Duration
	go func() {
		var delivery amqpclient.Delivery
		for due := began; ; due = due.Add(interval) {
			err := consumer.NextDelivery(&delivery, len(last))
			if err != nil || string(delivery.Body) == last {
				ended <- err
				return
			}
			waits = append(waits, time.Since(due))
			_ = consumer.Send(&amqp.BasicAck{DeliveryTag: delivery.DeliveryTag}) // the next read reports a broken connection
		}
	}()
	return func() []time.Duration {
		stopping.Store(true)
		check(b, <-ended)
		check(b, <-ended)
		return waits
	}
}

func BenchmarkFairnessUnderLoad(b *testing.B) {
	for _, load := range []struct {
		name         string
		size, window int
	}{{"flood", 1024, 100_000}, {"16MiB", 16 * mib, 4}} {
		b.Run(load.name, func(b *testing.B) {
			nodes := start(b, 3)
			config := workload(nodes, loadWindow*9/10)
			config.SizeBytes, config.ConfirmWindow = load.size, load.window
			watchQuietClient(b, nodes, loadWindow, func() {
				result, err := run(b.Context(), config)
				check(b, err)
				b.ReportMetric(result.ConsumeRate*float64(load.size)/mib, "other-MiB/s")
			})
		})
	}
}

func BenchmarkFairnessDuringRemoval(b *testing.B) {
	for _, removal := range []struct {
		name           string
		request, reply amqp.Method
	}{
		{"purge", &amqp.QueuePurge{Queue: "doomed"}, new(amqp.QueuePurgeOK)},
		{"delete", &amqp.QueueDelete{Queue: "doomed"}, new(amqp.QueueDeleteOK)},
	} {
		b.Run(removal.name, func(b *testing.B) {
			atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, messages int) {
				nodes := start(b, 3)
				nodes[0].declare(1, named("doomed"))
				nodes[0].fill("doomed", messages/1000, never)
				conn := nodes[0].dial()
				watchQuietClient(b, nodes, eventWindow, func() { check(b, conn.Call(removal.request, removal.reply)) })
			})
		})
	}
}

// All the messages are given the same moment to expire.
func BenchmarkFairnessDuringExpiry(b *testing.B) {
	atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, messages int) {
		nodes := start(b, 3)
		nodes[0].declare(1, named("doomed"))
		due := time.Now().Add(10 * time.Second)
		nodes[0].fill("doomed", messages/1000, func() string { return strconv.FormatInt(time.Until(due).Milliseconds(), 10) })
		conn := nodes[0].dial()
		time.Sleep(time.Until(due) - eventWindow/5)
		if found := depth(nodes[0], conn, "doomed"); found != messages {
			b.Fatalf("%d of %d messages are left before their time", found, messages)
		}
		watchQuietClient(b, nodes, eventWindow, func() {})
		if found := depth(nodes[0], conn, "doomed"); found != 0 {
			b.Fatalf("%d messages outlived the measurement", found)
		}
	})
}

// The state has that many queues, and a hundred times as many messages.
// Other traffic fills the log, which brings snapshots about.
func BenchmarkFairnessDuringSnapshot(b *testing.B) {
	atSizes(b, []int{scaled(10_000), scaled(100_000)}, func(b *testing.B, queues int) {
		nodes := start(b, 3)
		nodes[0].declare(queues, numbered)
		nodes[0].fill(numbered(0), queues/10, never)
		const taken = "warren_snapshot_duration_seconds"
		before := nodes[0].metric(taken)
		config := workload(nodes, loadWindow*9/10)
		config.Rate = 30_000
		watchQuietClient(b, nodes, loadWindow, func() {
			_, err := run(b.Context(), config)
			check(b, err)
		})
		snapshots := nodes[0].metric(taken) - before
		if snapshots == 0 {
			b.Fatal("no snapshot was taken during the measurement")
		}
		b.ReportMetric(snapshots, "snapshots")
	})
}
