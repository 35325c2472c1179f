package cli

import (
	"testing"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMQTTCommands(t *testing.T) {
	t.Parallel()
	address := testcluster.FreeAddrs(t).AMQP
	s := shellAt(t, testcluster.Start(t, 1, "--mqtt-addr", address).Nodes[0])

	r := s.bench(0, "--messages 300 --publishers 2 --consumers 2 --queues 3 --confirm-window 7", "mqtt://"+address)
	if r.Confirmed != 300 || r.Consumed != 300 || !r.Complete {
		t.Errorf("the benchmark gives %+v", r)
	}
	s.prints("mqtt sessions --json", "[]\n")

	conn, err := mqttclient.Dial(t.Context(), mqttclient.Target{Address: address}, mqtt.Connect{Version: mqtt.V311, ClientID: "pump/7"})
	check(t, err)
	defer conn.Close()
	var packets []byte
	for _, topic := range []string{"pumps/7", "pumps/8", "valves/1"} {
		packets = append((&mqtt.Publish{Topic: []byte(topic), Retain: true, PayloadBytes: 2}).Append(packets, mqtt.V311), "on"...)
	}
	subscribe := mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: "orders/+", Options: 2}}}
	check(t, conn.Send(subscribe.Append(packets, mqtt.V311)))
	check(t, conn.Expect(mqtt.SUBACK, new(mqttclient.Packet)))

	s.shows("mqtt sessions", "pump/7")
	s.shows("mqtt subscriptions pump/7", "orders/+")
	s.shows("mqtt clear-retained --yes pumps/+", "cleared 2 retained messages")
	s.shows("mqtt retained", "valves/1")
	s.fails(exitRefused, "mqtt clear-retained --yes pumps/#/x", "not a topic filter")
	s.ok("mqtt clear-session --yes pump/7")
	s.fails(exitNotFound, "mqtt clear-session --yes pump/7", `no MQTT session "pump/7"`)
}
