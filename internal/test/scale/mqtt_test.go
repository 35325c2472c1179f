//go:build linux

package scale

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// BenchmarkMQTTClients holds clients with lasting sessions on one node, each
// subscribed at QoS 1, and sends each of them a message.
func BenchmarkMQTTClients(b *testing.B) {
	atSizes(b, []int{1000, 10_000}, func(b *testing.B, count int) {
		target := mqttclient.Target{Address: testcluster.FreeAddrs(b).AMQP, User: "guest", Password: "guest"}
		n := start(b, 1, "--mqtt-addr", target.Address)[0]
		dial := func(id string) (*mqttclient.Conn, error) {
			conn, err := mqttclient.Dial(b.Context(), target, mqtt.Connect{Version: mqtt.V311, ClientID: id, KeepAliveSeconds: 600})
			if err == nil {
				b.Cleanup(func() { _ = conn.Close() })
			}
			return conn, err
		}
		topic := func(i int) string { return fmt.Sprintf("devices/%d/commands", i) }
		publisher, err := dial("publisher")
		check(b, err)

		before, began := resident(n), time.Now()
		conns := make([]*mqttclient.Conn, count)
		var group errgroup.Group
		group.SetLimit(64)
		for i := range conns {
			group.Go(func() (err error) {
				conns[i], err = dial(fmt.Sprint("device-", i))
				if err != nil {
					return err
				}
				subscribe := mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: topic(i), Options: 1}}}
				if err := conns[i].Send(subscribe.Append(nil, mqtt.V311)); err != nil {
					return err
				}
				return conns[i].Expect(mqtt.SUBACK, new(mqttclient.Packet))
			})
		}
		check(b, group.Wait())
		b.ReportMetric(float64(count)/time.Since(began).Seconds(), "opened/s")
		b.ReportMetric((resident(n)-before)/1024/float64(count), "KiB/subscribed")

		var packets []byte
		for i := range conns {
			packets = (&mqtt.Publish{Topic: []byte(topic(i)), QoS: 1, PacketID: uint16(i + 1)}).Append(packets, mqtt.V311)
		}
		check(b, publisher.Send(packets))
		for i, conn := range conns {
			var p mqttclient.Packet
			check(b, conn.Expect(mqtt.PUBLISH, &p))
			if string(p.Publish.Topic) != topic(i) {
				b.Fatalf("the subscriber to %s got %s", topic(i), p.Publish.Topic)
			}
			check(b, conn.Send(mqtt.Ack{Type: mqtt.PUBACK, PacketID: p.Publish.PacketID}.Append(nil, mqtt.V311)))
		}
		b.ReportMetric((resident(n)-before)/1024/float64(count), "KiB/served")
		b.ReportMetric(n.metric("go_memstats_stack_inuse_bytes")/1024/float64(count), "KiB-of-stack/client")
	})
}
