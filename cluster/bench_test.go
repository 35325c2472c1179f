package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// benchCluster runs three nodes with default settings, and a publisher and a consumer on the two followers.
func benchCluster(b *testing.B) (c *testCluster, publisher, consumer *client) {
	c = newCluster(b, 3)
	for i := range c.configs {
		c.configs[i].SegmentBytes, c.configs[i].Logger = 0, nil
	}
	c.startAll()
	publisher, consumer = connect(b, c.nodes[(c.leader()+1)%3]), connect(b, c.nodes[(c.leader()+2)%3])
	publisher.declare("q", nil)
	consumer.consume("q", true)
	return c, publisher, consumer
}

func (c *client) awaitDeliveries(count uint64) {
	for c.delivered.Load() < count {
		select {
		case <-c.news:
		case <-time.After(patience):
			c.t.Fatalf("%d of %d messages have arrived", c.delivered.Load(), count)
		}
	}
}

func BenchmarkThroughput(b *testing.B) {
	_, publisher, consumer := benchCluster(b)
	b.ResetTimer()
	must(b, publisher.send("q", b.N, 1024))
	consumer.awaitDeliveries(uint64(b.N))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
}

func BenchmarkPublishToDeliver(b *testing.B) {
	_, publisher, consumer := benchCluster(b)
	envelope := command.Envelope{RoutingKey: []byte("q"), Properties: []byte{0, 0}, Body: make([]byte, 1024)}
	var took []time.Duration
	for b.Loop() {
		time.Sleep(2 * time.Millisecond) // sparse traffic
		began := time.Now()
		publisher.buffer.Publish(testChannel, 0, &envelope)
		must(b, publisher.session.Submit(b.Context(), &publisher.buffer))
		consumer.awaitDeliveries(uint64(len(took) + 1))
		took = append(took, time.Since(began))
	}
	reportMedian(b, took)
}

func BenchmarkFailover(b *testing.B) {
	var took []time.Duration
	for b.Loop() {
		c, publisher, consumer := benchCluster(b)
		leader := c.nodes[c.leader()]
		began := time.Now()
		leader.network.Close()
		must(b, publisher.send("q", 1, 1024))
		consumer.awaitDeliveries(1)
		took = append(took, time.Since(began))
		for _, n := range c.nodes {
			kill(n)
		}
	}
	reportMedian(b, took)
}

func reportMedian(b *testing.B, took []time.Duration) {
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
}
