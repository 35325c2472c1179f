//go:build browser

package ui_test

import (
	"testing"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMQTTSessionsAndRetainedMessagesAreListedAndCleared(t *testing.T) {
	t.Parallel()
	address := testcluster.FreeAddrs(t).AMQP
	node := testcluster.Start(t, 1, "--mqtt-addr", address).Nodes[0]
	conn, err := mqttclient.Dial(t.Context(), mqttclient.Target{Address: address}, mqtt.Connect{Version: mqtt.V311, ClientID: "<b>pump/7"})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var packets []byte
	for _, topic := range []string{"pumps/7", "pumps/8", "valves/1"} {
		packets = append((&mqtt.Publish{Topic: []byte(topic), Retain: true, PayloadBytes: 2}).Append(packets, mqtt.V311), "on"...)
	}
	packets = mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: "orders/+"}}}.Append(packets, mqtt.V311)
	if err := conn.Send(packets); err != nil {
		t.Fatal(err)
	}
	if err := conn.Expect(mqtt.SUBACK, new(mqttclient.Packet)); err != nil {
		t.Fatal(err)
	}

	b := loggedIn(t, node)
	b.open("mqtt-sessions")
	b.see("main", "<b>pump/7")
	b.inspect("mqtt-sessions")
	b.click("1 filter")
	b.see("dialog", "orders/+")
	b.click("Close")
	b.click("Clear")
	b.submit("Clear session")
	b.see("main", "No sessions")

	b.open("retained")
	b.see("main", "3 retained messages")
	b.inspect("retained")
	b.open("retained?q=valves")
	b.see("main", "1 retained message,")
	b.click("Clear")
	b.fill("Topic or filter", "pumps/#")
	b.submit("Clear retained")
	b.see("body", "Cleared 2 retained messages.")
	b.wantStored("mqtt/retained", "valves/1")
}
