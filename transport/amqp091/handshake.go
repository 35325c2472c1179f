package amqp091

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

// handshakeFrameMax bounds frames until the connection is open, and with them
// the client's properties.
const handshakeFrameMax = 16 << 10

var heartbeatFrame = amqp.AppendHeartbeat(nil)

// Handshake implements transport.Codec.
func (c *codec) Handshake(ctx context.Context) error {
	if err := c.logIn(ctx); err != nil {
		return err
	}
	if err := c.tune(); err != nil {
		return err
	}
	return c.open(ctx)
}

func (c *codec) logIn(ctx context.Context) error {
	start := amqp.ConnectionStart{
		VersionMinor: 9, ServerProperties: serverProperties(c.conn.Config),
		Mechanisms: strings.Join(c.conn.Mechanisms(), " "), Locales: "en_US",
	}
	var answer amqp.ConnectionStartOK
	if err := c.call(&start, &answer); err != nil {
		return err
	}
	c.conn.Peer.ClientProperties = answer.ClientProperties
	c.wantsBlocked = capable(answer.ClientProperties, "connection.blocked")
	c.wantsCancels = capable(answer.ClientProperties, "consumer_cancel_notify")
	return c.conn.LogIn(ctx, answer.Mechanism, answer.Response)
}

// serverProperties give RabbitMQ's version, because clients choose features by it.
func serverProperties(config *transport.Config) amqp.Table {
	var cluster string
	config.Broker.Query(func(view command.View) { cluster = view.Cluster().Name })
	var capabilities amqp.Table
	for _, name := range []string{
		"authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify",
		"consumer_priorities", "direct_reply_to", "exchange_exchange_bindings", "per_consumer_qos", "publisher_confirms",
	} {
		capabilities = capabilities.Append(name, amqp.Bool(true))
	}
	return amqp.Table{}.
		Append("capabilities", amqp.Nested(capabilities)).
		Append("cluster_name", amqp.String(cluster)).
		Append("platform", amqp.String("Go")).
		Append("product", amqp.String("Warren")).
		Append("version", amqp.String(amqp.RabbitMQVersion)).
		Append("warren_version", amqp.String(config.Version))
}

func capable(clientProperties amqp.Table, capability string) bool {
	value, _ := clientProperties.Get("capabilities")
	capabilities, _ := value.Table()
	value, _ = capabilities.Get(capability)
	yes, _ := value.Bool()
	return yes
}

func (c *codec) tune() error {
	config, peer := c.conn.Config, &c.conn.Peer
	offer := amqp.ConnectionTune{
		ChannelMax: config.ChannelMax, FrameMax: config.FrameMax,
		Heartbeat: uint16((config.Heartbeat + time.Second - 1) / time.Second),
	}
	var answer amqp.ConnectionTuneOK
	if err := c.call(&offer, &answer); err != nil {
		return err
	}
	// A client that sets no limit of its own is held to ours.
	peer.ChannelMax = cmp.Or(answer.ChannelMax, offer.ChannelMax)
	peer.FrameMax = cmp.Or(answer.FrameMax, offer.FrameMax)
	peer.HeartbeatSeconds = answer.Heartbeat
	interval := time.Duration(answer.Heartbeat) * time.Second
	c.conn.Heartbeat = transport.Heartbeat{Frame: heartbeatFrame, Every: interval / 2, Timeout: 2 * interval}
	refuse := func(format string, got, limit any) error {
		return &fault{amqp.ConnectionError(amqp.NotAllowed, format, got, limit), amqp.ConnectionTuneOKID}
	}
	switch {
	case peer.FrameMax < amqp.MinFrameMax:
		return refuse("negotiated frame_max = %d is lower than the minimum allowed value (%d)", answer.FrameMax, amqp.MinFrameMax)
	case peer.FrameMax > offer.FrameMax:
		return refuse("negotiated frame_max = %d is higher than the maximum allowed value (%d)", answer.FrameMax, offer.FrameMax)
	case peer.ChannelMax > offer.ChannelMax:
		return refuse("negotiated channel_max = %d is higher than the maximum allowed value (%d)", answer.ChannelMax, offer.ChannelMax)
	}
	return nil
}

func (c *codec) open(ctx context.Context) error {
	var request amqp.ConnectionOpen
	if err := c.expect(&request); err != nil {
		return err
	}
	c.conn.Peer.VHost = request.VirtualHost
	product, _ := c.conn.Peer.ClientProperties.Get("product")
	name, _ := product.Text()
	if err := c.conn.Open(ctx, command.OpenConnection{LiveQos: name == "py-amqp"}); err != nil {
		return err
	}
	return c.conn.Write(new(amqp.ConnectionOpenOK).AppendFrame(nil, 0))
}

func (c *codec) call(request, answer amqp.Method) error {
	if err := c.conn.Write(request.AppendFrame(nil, 0)); err != nil {
		return err
	}
	return c.expect(answer)
}

// expect reads the next step of the handshake into method.
func (c *codec) expect(method amqp.Method) error {
	for {
		frame, err := c.readFrame(handshakeFrameMax)
		if err != nil {
			return err
		}
		switch id := amqp.PeekMethodID(frame.Payload); {
		case frame.Type == amqp.FrameHeartbeat:
		case frame.Type != amqp.FrameMethod || frame.Channel != 0:
			return amqp.ConnectionError(amqp.UnexpectedFrame, "expected %s on channel 0", method.ID())
		case id == method.ID():
			return method.Decode(frame.Payload)
		case id == amqp.ConnectionCloseID:
			return transport.ErrClientClosed
		default:
			return &fault{amqp.ConnectionError(amqp.CommandInvalid, "expected %s, got %s", method.ID(), id), id}
		}
	}
}
