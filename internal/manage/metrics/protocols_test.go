package metrics_test

import (
	"net"
	"testing"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/stomptest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestEachProtocolIsCountedUnderItsOwnLabel(t *testing.T) {
	t.Parallel()
	ports := testcluster.FreeAddrs(t)
	stompAddr, mqttAddr := ports.AMQP, ports.HTTP
	c := testcluster.Start(t, 1, "--stomp-addr", stompAddr, "--mqtt-addr", mqttAddr)
	work(t, c.Nodes[0].Channel())

	page := stomptest.Dial(t, stompAddr).Connect()
	page.Do("SUBSCRIBE", "id:0", "destination:/topic/t")
	for i, version := range []mqtt.Version{mqtt.V31, mqtt.V311, mqtt.V5} {
		socket, err := net.Dial("tcp", mqttAddr)
		check(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		device := mqttclient.New(socket, version)
		check(t, device.Connect(&mqtt.Connect{Version: version, ClientID: version.String(), CleanStart: true}))
		for range i + 1 {
			check(t, device.Send((&mqtt.Publish{Topic: []byte("t")}).Append(nil, version)))
		}
	}
	awaitSums(t, c.Nodes, "/metrics", map[string]float64{
		`rabbitmq_global_messages_received_total{protocol="amqp091"}`:                                    4,
		`rabbitmq_global_messages_received_total{protocol="mqtt310"}`:                                    1,
		`rabbitmq_global_messages_received_total{protocol="mqtt311"}`:                                    2,
		`rabbitmq_global_messages_received_total{protocol="mqtt50"}`:                                     3,
		`rabbitmq_global_messages_routed_total{protocol="mqtt50"}`:                                       3,
		`rabbitmq_global_messages_received_confirm_total{protocol="amqp091"}`:                            4,
		`rabbitmq_global_messages_delivered_total{protocol="stomp",queue_type="rabbit_classic_queue"}`:   6,
		`rabbitmq_global_messages_delivered_total{protocol="amqp091",queue_type="rabbit_classic_queue"}`: 1,
		`rabbitmq_global_consumers{protocol="stomp"}`:                                                    1,
		`rabbitmq_global_consumers{protocol="amqp091"}`:                                                  0,
		`rabbitmq_auth_attempts_total{protocol="amqp091"}`:                                               1,
		`rabbitmq_auth_attempts_total{protocol="stomp"}`:                                                 1,
		`rabbitmq_auth_attempts_total{protocol="mqtt"}`:                                                  3,
	})
}
