package fedtest

import (
	"crypto/rand"
	"encoding/binary"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

var (
	upstreamFlag   = flag.String("upstream", "", "`AMQP,HTTP` addresses of a running broker, in place of a new Warren cluster")
	downstreamFlag = flag.String("downstream", "", "likewise")
	nodesFlag      = flag.Int("nodes", 1, "size of each new Warren cluster")
	messagesFlag   = flag.Int("messages", 200_000, "how many to send")
	roundTripFlag  = flag.Duration("round-trip", 100*time.Millisecond, "between the sites")
	prefetchFlag   = flag.Int("prefetch", 0, "the link's prefetch-count, in place of the downstream's default")
)

func benchSite(b *testing.B, name, addrs string) *Site {
	if addrs == "" {
		return Start(b, name, *nodesFlag)
	}
	amqpAddr, httpAddr, ok := strings.Cut(addrs, ",")
	if !ok {
		b.Fatalf("-%s must be HOST:AMQP-PORT,HOST:HTTP-PORT, not %q", name, addrs)
	}
	return At(b, testcluster.Addrs{AMQP: amqpAddr, HTTP: httpAddr})
}

// BenchmarkLink sends persistent messages of 1 KiB over one link, from a publisher with
// confirms to a consumer of a quorum queue. It times from the first publish to the last delivery.
func BenchmarkLink(b *testing.B) {
	up, down := benchSite(b, "upstream", *upstreamFlag), benchSite(b, "downstream", *downstreamFlag)
	x := "link-bench-" + rand.Text()[:8]
	upstream := Object{"uri": NewProxy(b, up.Addrs().AMQP, *roundTripFlag).URI()}
	if *prefetchFlag > 0 {
		upstream["prefetch-count"] = *prefetchFlag
	}
	down.Exchange(x, "fanout")
	down.Queue(x, Object{"x-queue-type": "quorum"})
	down.Bind(x, x, "", nil)
	down.Follow(x, upstream)
	defer func() {
		down.Delete(Route("policies", x))
		down.Delete(Route("parameters/federation-upstream", x+"-0"))
		awaitNone(up, "queues", "federation: "+x)
		down.Delete(Route("queues", x))
		down.Delete(Route("exchanges", x))
		up.Delete(Route("exchanges", x))
	}()
	down.AwaitLink(x, "runs", Runs)

	publishing, closePublisher := up.Channel()
	defer closePublisher()
	Check(b, publishing.Confirm(false))
	consuming, closeConsumer := down.Channel()
	defer closeConsumer()
	Check(b, consuming.Qos(1000, 0, false))
	deliveries, err := consuming.Consume(x, "", false, false, false, false, nil)
	Check(b, err)

	for b.Loop() {
		published := make(chan error, 1)
		go func() { published <- flood(publishing, x, *messagesFlag) }()
		Check(b, receiveInOrder(deliveries, *messagesFlag))
		Check(b, <-published)
	}
	b.ReportMetric(float64(b.N**messagesFlag)/b.Elapsed().Seconds(), "msgs/s")
}

func flood(channel *amqp.Channel, exchange string, count int) error {
	const window = 1000
	var unconfirmed []*amqp.DeferredConfirmation
	body := make([]byte, 1024)
	for sent := 0; sent < count || len(unconfirmed) > 0; {
		if sent == count || len(unconfirmed) == window {
			if !unconfirmed[0].Wait() {
				return fmt.Errorf("message %d was not confirmed", sent-len(unconfirmed))
			}
			unconfirmed = unconfirmed[1:]
			continue
		}
		binary.BigEndian.PutUint64(body, uint64(sent))
		confirm, err := channel.PublishWithDeferredConfirm(exchange, "", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
		if err != nil {
			return err
		}
		sent, unconfirmed = sent+1, append(unconfirmed, confirm)
	}
	return nil
}

func receiveInOrder(deliveries <-chan amqp.Delivery, count int) error {
	const ackEvery = 100
	silence := time.NewTimer(testcluster.Patience)
	for n := range count {
		select {
		case d := <-deliveries:
			if len(d.Body) != 1024 || binary.BigEndian.Uint64(d.Body) != uint64(n) {
				return fmt.Errorf("in place of message %d came %.8x", n, d.Body)
			}
			if (count-1-n)%ackEvery == 0 {
				silence.Reset(testcluster.Patience)
				if err := d.Ack(true); err != nil {
					return err
				}
			}
		case <-silence.C:
			return fmt.Errorf("message %d did not come", n)
		}
	}
	return nil
}
