package mqtttest

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// cluster is one whose nodes speak MQTT.
type cluster struct {
	*testcluster.Cluster
	addresses map[*testcluster.Node]string
	vhosts    atomic.Int64
}

func startCluster(t *testing.T, size int, flags ...string) *cluster {
	c := &cluster{Cluster: testcluster.New(t, size, flags...), addresses: map[*testcluster.Node]string{}}
	for _, n := range c.Nodes {
		c.addresses[n] = testcluster.FreeAddrs(t).AMQP
		n.Flags = append(n.Flags, "--mqtt-addr", c.addresses[n])
	}
	c.Start()
	return c
}

// site is a vhost of a test's own, as one node serves it to clients of one version.
type site struct {
	t       *testing.T
	cluster *cluster
	node    *testcluster.Node
	vhost   string
	version mqtt.Version
}

func (c *cluster) newSite(t *testing.T, n *testcluster.Node, version mqtt.Version) site {
	s := site{t: t, cluster: c, node: n, vhost: fmt.Sprint("v", c.vhosts.Add(1)), version: version}
	s.api(http.MethodPut, "/vhosts/VHOST", "{}")
	return s
}

func (s site) at(n *testcluster.Node) site {
	s.node = n
	return s
}

// api calls a route that must succeed. VHOST in its path stands for the site's.
func (s site) api(method, path, body string) string {
	s.t.Helper()
	status, answer := s.node.HTTP(method, "/api"+strings.ReplaceAll(path, "VHOST", s.vhost), body)
	if status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

type option func(*mqtt.Connect)

// lasting resumes a session, and has it outlive the connection.
func lasting(c *mqtt.Connect) {
	c.CleanStart, c.Properties = false, c.Properties.AppendNumber(mqtt.SessionExpiry, 3600)
}

func number(id mqtt.PropertyID, n uint32) option {
	return func(c *mqtt.Connect) { c.Properties = c.Properties.AppendNumber(id, n) }
}

func will(p mqtt.Publish, payload string) option {
	return func(c *mqtt.Connect) { c.Will, c.WillPayload = &p, []byte(payload) }
}

func login(user, password string) option {
	return func(c *mqtt.Connect) { c.User, c.Password = []byte(user), []byte(password) }
}

func message(topic string, qos uint8) mqtt.Publish {
	return mqtt.Publish{Topic: []byte(topic), QoS: qos}
}

func retained(topic string, qos uint8) mqtt.Publish {
	return mqtt.Publish{Topic: []byte(topic), QoS: qos, Retain: true}
}

// client compares what it reads with texts such as "PUBLISH a/b qos=1 id=1 hello".
type client struct {
	*mqttclient.Conn
	t    *testing.T
	last mqttclient.Packet
}

func (s site) dial() *client {
	s.t.Helper()
	socket, err := net.Dial("tcp", s.cluster.addresses[s.node])
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = socket.Close() })
	return &client{Conn: mqttclient.New(socket, s.version), t: s.t}
}

func (s site) connectPacket(id string, options ...option) []byte {
	connect := mqtt.Connect{Version: s.version, CleanStart: true, ClientID: id, User: []byte(s.vhost + ":guest"), Password: []byte("guest")}
	for _, apply := range options {
		apply(&connect)
	}
	return connect.Append(nil)
}

// try sends a CONNECT, and leaves the answer unread.
func (s site) try(id string, options ...option) *client {
	s.t.Helper()
	return s.dial().send(s.connectPacket(id, options...))
}

func (s site) connect(id string, options ...option) *client {
	s.t.Helper()
	return s.try(id, options...).expect("CONNACK")
}

func (s site) resume(id string, options ...option) *client {
	s.t.Helper()
	return s.try(id, append(options, lasting)...).expect("CONNACK present")
}

func (c *client) send(packets []byte) *client {
	c.t.Helper()
	if err := c.Send(packets); err != nil {
		c.t.Fatal(err)
	}
	return c
}

func (c *client) sendHex(text string) *client {
	c.t.Helper()
	packets, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		c.t.Fatal(err)
	}
	return c.send(packets)
}

// next describes the next packet, or returns "closed".
func (c *client) next() string {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(testcluster.Patience))
	c.last = mqttclient.Packet{}
	err := c.Next(&c.last)
	if _, faulty := errors.AsType[*mqtt.Error](err); faulty || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal(err)
	}
	if err != nil {
		return "closed"
	}
	return describe(&c.last)
}

func describe(p *mqttclient.Packet) string {
	words := []string{p.Type.String()}
	add := func(applies bool, format string, values ...any) {
		if applies {
			words = append(words, fmt.Sprintf(format, values...))
		}
	}
	add(p.Connack.SessionPresent, "present")
	add(p.Type == mqtt.PUBLISH, "%s", p.Publish.Topic)
	add(p.Publish.QoS > 0, "qos=%d id=%d", p.Publish.QoS, p.Publish.PacketID)
	add(p.Publish.Retain, "retain")
	add(p.Publish.Dup, "dup")
	add(len(p.Payload) > 0, "%.40s", p.Payload)
	add(p.Ack.PacketID != 0, "%d", p.Ack.PacketID)
	reason := cmp.Or(p.Connack.Reason, p.Ack.Reason, p.Disconnect.Reason)
	add(reason != 0, "0x%02X", reason)
	for _, reason := range p.Suback.Reasons {
		add(true, "0x%02X", reason)
	}
	return strings.Join(words, " ")
}

func (c *client) expect(packets ...string) *client {
	c.t.Helper()
	for _, want := range packets {
		if got := c.next(); got != want {
			c.t.Fatalf("got %.300q, want %.300q", got, want)
		}
	}
	return c
}

// expectClose wants the reason only of a version that can give one.
func (c *client) expectClose(reason mqtt.Reason) {
	c.t.Helper()
	if c.Version == mqtt.V5 {
		c.expect(fmt.Sprintf("DISCONNECT 0x%02X", reason))
	}
	c.expect("closed")
}

// expectNoMore goes once through the log, behind anything that was on its way.
func (c *client) expectNoMore() *client {
	c.t.Helper()
	if got := c.unsubscribe("nothing").next(); !strings.HasPrefix(got, "UNSUBACK") {
		c.t.Fatalf("got %q, and want nothing more", got)
	}
	return c
}

func (c *client) unsubscribe(filter string) *client {
	c.t.Helper()
	return c.send(mqtt.Subscribe{Type: mqtt.UNSUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: filter}}}.Append(nil, c.Version))
}

// askFor sends a SUBSCRIBE, and leaves the answer unread.
func (c *client) askFor(list mqtt.Properties, subscriptions ...mqtt.Subscription) *client {
	c.t.Helper()
	return c.send(mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Properties: list, Subscriptions: subscriptions}.Append(nil, c.Version))
}

func (c *client) subscribe(filter string, options mqtt.Options) *client {
	c.t.Helper()
	return c.askFor(nil, mqtt.Subscription{Filter: filter, Options: options}).expect(fmt.Sprintf("SUBACK 0x%02X", options.QoS()))
}

// offer sends a PUBLISH, as packet 1 unless it has another identifier, and leaves the answer unread.
func (c *client) offer(p mqtt.Publish, payload string) *client {
	c.t.Helper()
	p.PacketID, p.PayloadBytes = cmp.Or(p.PacketID, 1), len(payload)
	return c.send(append(p.Append(nil, c.Version), payload...))
}

// publish returns once the message has been applied. The client must have nothing else to read.
func (c *client) publish(p mqtt.Publish, payloads ...string) *client {
	c.t.Helper()
	for _, payload := range payloads {
		c.offer(p, payload)
		if p.QoS == 0 {
			c.expectNoMore()
			continue
		}
		if got := c.next(); c.last.Ack.PacketID != 1 || c.last.Ack.Reason.Failed() {
			c.t.Fatalf("the publish was answered with %q", got)
		}
		if p.QoS == 2 {
			c.ack(mqtt.PUBREL, 1).expect("PUBCOMP 1")
		}
	}
	return c
}

func (c *client) ack(t mqtt.Type, id uint16) *client {
	c.t.Helper()
	return c.send(mqtt.Ack{Type: t, PacketID: id}.Append(nil, c.Version))
}

// leave returns once the broker has applied all that the client sent.
func (c *client) leave(d mqtt.Disconnect) {
	c.t.Helper()
	c.send(d.Append(nil, c.Version)).expect("closed")
}

// drop hangs up without a DISCONNECT, and waits for the broker to do the same.
func (c *client) drop() {
	c.t.Helper()
	_ = c.Conn.Conn.(*net.TCPConn).CloseWrite()
	c.expect("closed")
}
