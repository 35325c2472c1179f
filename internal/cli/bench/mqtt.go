package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"syscall"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
)

const (
	packetIDs = math.MaxUint16

	// sessionSeconds is how long the sessions of a run that fails are left behind.
	sessionSeconds = 300

	maxMQTTSizeBytes = 255 << 20
)

func (c *Config) checkMQTT() error {
	switch {
	case c.MQTT == nil:
		return nil
	case c.ExchangeType != "direct", c.Bindings != 0, c.FillThenDrain, c.MultiAck:
		return errors.New("--exchange-type, --bindings, --fill-then-drain and --multi-ack are not for MQTT")
	case c.Consumers > c.Queues:
		return errors.New("with MQTT each consumer has topics of its own, so --queues must be at least --consumers")
	case c.ConfirmWindow > packetIDs:
		return fmt.Errorf("with MQTT, --confirm-window must be at most %d", packetIDs)
	case c.SizeBytes > maxMQTTSizeBytes:
		return errors.New("with MQTT, --size must be at most 255MiB")
	}
	return nil
}

func (t topology) topic(queue int) string { return t.exchange + "/" + strconv.Itoa(queue) }

// mqttClient is a publisher's connection, or a consumer.
type mqttClient struct {
	*run
	id     int
	conn   *mqttclient.Conn
	packet mqttclient.Packet
	topic  []byte

	mu      sync.Mutex
	closing bool // nothing may follow the DISCONNECT
}

// dialMQTT opens a lasting session, whose connection is dropped when alive ends.
func (r *run) dialMQTT(dialing, alive context.Context, turn, id int) (*mqttClient, error) {
	list := mqtt.Properties{}.AppendNumber(mqtt.SessionExpiry, sessionSeconds).
		AppendNumber(mqtt.ReceiveMaximum, uint32(cmp.Or(r.config.Prefetch, packetIDs)))
	connect := mqtt.Connect{Version: mqtt.V5, ClientID: fmt.Sprint(r.topology.exchange, "-", turn), Properties: list}
	conn, err := mqttclient.Dial(dialing, clientTarget(r.config, r.config.MQTT, turn), connect)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(alive, func() { _ = conn.Close() })
	return &mqttClient{run: r, id: id, conn: conn}, nil
}

func (r *run) openMQTTPublisher(dialing, alive context.Context, id int) (sender, error) {
	return r.dialMQTT(dialing, alive, id, id)
}

func (r *run) openMQTTConsumer(dialing, alive context.Context, id int) (receiver, error) {
	c, err := r.dialMQTT(dialing, alive, r.config.Publishers+id, id)
	if err != nil {
		return nil, err
	}
	return c, c.subscribe(true)
}

func (c *mqttClient) whenIdle(idle func() error) { c.conn.Idle = idle }
func (c *mqttClient) Write(packets []byte) error { return c.conn.Send(packets) }
func (c *mqttClient) beginClose() error          { return c.BeginClose() }

// BeginClose ends the session too. The broker then hangs up.
func (c *mqttClient) BeginClose() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	return c.conn.Send(mqtt.Disconnect{Properties: mqtt.Properties{}.AppendNumber(mqtt.SessionExpiry, 0)}.Append(nil, mqtt.V5))
}

func (c *mqttClient) expect(t mqtt.Type) error {
	err := c.conn.Expect(t, &c.packet)
	if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return amqpclient.ErrClosed
	}
	return fmt.Errorf("the broker hung up: %w", err)
}

func (c *mqttClient) appendMessage(packets []byte, s stamp) []byte {
	c.topic = append(append(c.topic[:0], c.topology.exchange...), '/')
	c.topic = strconv.AppendInt(c.topic, int64(c.config.bindingOf(s.publisher, s.sequence)), 10)
	p := mqtt.Publish{Topic: c.topic, QoS: 1, PacketID: uint16(s.sequence%packetIDs + 1), PayloadBytes: c.config.SizeBytes}
	packets = p.Append(packets, mqtt.V5)
	body := len(packets)
	packets = append(packets, c.bodies.unstamped(s)...)
	s.put(packets[body:])
	return packets
}

func (c *mqttClient) nextConfirm(oldest uint64) (ack amqp.BasicAck, nacked bool, err error) {
	if err := c.expect(mqtt.PUBACK); err != nil {
		return ack, false, err
	}
	ahead := (uint64(c.packet.Ack.PacketID-1) + packetIDs - oldest%packetIDs) % packetIDs
	return amqp.BasicAck{DeliveryTag: oldest + ahead + 1}, c.packet.Ack.Reason.Failed(), nil
}

func (c *mqttClient) subscribe(bool) error {
	for queue := c.id; queue < c.config.Queues; queue += c.config.Consumers {
		wanted := []mqtt.Subscription{{Filter: c.topology.topic(queue), Options: 1}}
		if err := c.conn.Send(mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: wanted}.Append(nil, mqtt.V5)); err != nil {
			return err
		}
		if err := c.expect(mqtt.SUBACK); err != nil {
			return err
		}
		if reasons := c.packet.Suback.Reasons; len(reasons) != 1 || reasons[0] != 1 {
			return fmt.Errorf("the broker answered a subscription at QoS 1 with 0x%02X", reasons)
		}
	}
	return nil
}

// consume acks, with one write, all that each read of the socket brings.
func (c *mqttClient) consume() error {
	var receipts []receipt
	var acks []byte
	c.conn.Idle = func() error {
		if len(receipts) == 0 {
			return nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ledger.received(receipts, c.now())
		written := acks
		receipts, acks = receipts[:0], acks[:0]
		if c.closing {
			return nil
		}
		return c.conn.Send(written)
	}
	for p := &c.packet; ; {
		if err := c.expect(mqtt.PUBLISH); err != nil {
			c.ledger.received(receipts, c.now())
			return err
		}
		r := receipt{queue: -1}
		s, intact := c.bodies.check(p.Payload)
		_, number, _ := bytes.Cut(p.Publish.Topic, []byte("/"))
		if queue, err := strconv.Atoi(string(number)); err == nil && intact && p.Publish.QoS == 1 {
			r = receipt{s, queue}
		}
		receipts = append(receipts, r)
		acks = mqtt.Ack{Type: mqtt.PUBACK, PacketID: p.Publish.PacketID}.Append(acks, mqtt.V5)
	}
}
