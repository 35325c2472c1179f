package mqtt

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/memorybroker"
	"github.com/warren-broker/warren/transport"
)

// These tests need a broker whose alarms and version they can set. The others are in internal/test/mqtttest.

const patience = time.Minute

type anyone struct{}

func (anyone) Identify(_ context.Context, user, _ string, _ netip.Addr) (auth.Identity, error) {
	return auth.Stored(command.User{Name: user}), nil
}

func (anyone) Certificate(context.Context, *x509.Certificate, netip.Addr) (string, error) {
	return "guest", nil
}

type node struct {
	*transport.Server
	t      *testing.T
	broker *memorybroker.Broker
	target mqttclient.Target
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startNode(t *testing.T) *node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	n := &node{t: t, broker: memorybroker.New(t), target: mqttclient.Target{Address: listener.Addr().String(), User: "guest"}}
	n.Server = transport.NewServer(transport.Config{Broker: n.broker, Auth: anyone{}})
	go func() { _ = n.Serve(listener, NewProtocol(Options{})) }()
	t.Cleanup(func() { _ = n.Shutdown(context.Background()) })
	return n
}

func (n *node) dial() (*mqttclient.Conn, error) {
	conn, err := mqttclient.Dial(n.t.Context(), n.target, mqtt.Connect{Version: mqtt.V5})
	if err == nil {
		n.t.Cleanup(func() { _ = conn.Close() })
		err = conn.SetDeadline(time.Now().Add(patience))
	}
	return conn, err
}

func (n *node) await(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestClientsAreRefusedUntilTheUpgradeIsFinished(t *testing.T) {
	n := startNode(t)
	n.broker.InForce.Store(1)
	if _, err := n.dial(); err == nil || !strings.Contains(err.Error(), "0x88") || !strings.Contains(err.Error(), "finish the upgrade") {
		t.Fatalf("got %v", err)
	}
}

func TestAnAlarmHoldsPublishesAndNothingElse(t *testing.T) {
	n := startNode(t)
	conn, err := n.dial()
	check(t, err)
	n.broker.SetAlarm(true)
	n.await("the alarm is known", func() bool { return n.Alarms().Holding("/") != nil })

	payloads := []string{"small", strings.Repeat("large", 100_000), strings.Repeat("cut short", 100_000)}
	var packets []byte
	for i, payload := range payloads {
		if i == 2 {
			packets = mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: "t"}}}.Append(packets, mqtt.V5)
		}
		packets = append((&mqtt.Publish{Topic: []byte("t"), PayloadBytes: len(payload)}).Append(packets, mqtt.V5), payload...)
	}
	cut := len(packets) - 500_000
	check(t, conn.Send(packets[:cut]))
	var p mqttclient.Packet
	check(t, conn.Expect(mqtt.SUBACK, &p))
	n.await("the client counts as blocked", func() bool { return n.Stats().BlockedConnections == 1 })

	// The subscription has overtaken the publishes, so it gets them.
	n.broker.SetAlarm(false)
	for i, payload := range payloads {
		if i == 2 {
			check(t, conn.Send(packets[cut:]))
		}
		check(t, conn.Expect(mqtt.PUBLISH, &p))
		if string(p.Payload) != payload {
			t.Fatalf("message %d has %d bytes: %.20s", i, len(p.Payload), p.Payload)
		}
	}
}

func TestAShutdownGivesItsReason(t *testing.T) {
	n := startNode(t)
	conn, err := n.dial()
	check(t, err)
	check(t, n.Shutdown(t.Context()))
	var p mqttclient.Packet
	check(t, conn.Expect(mqtt.DISCONNECT, &p))
	if p.Disconnect.Reason != mqtt.ServerShuttingDown {
		t.Fatalf("the reason is 0x%02X", p.Disconnect.Reason)
	}
}
