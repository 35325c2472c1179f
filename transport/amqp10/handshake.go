package amqp10

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

const (
	// handshakeFrameMax bounds frames until the connection is open, and with them
	// the client's properties and a token that it logs in with.
	handshakeFrameMax = 64 << 10

	// minIdleTimeout keeps a client from asking for a flood of empty frames.
	minIdleTimeout = 100 * time.Millisecond

	anonymous = "ANONYMOUS"
)

// The codes of a SASL outcome.
const (
	saslOK        = 0
	saslRefused   = 1
	saslTemporary = 4
)

// phase is how far the handshake has come, which decides how a refusal is told.
type phase int

const (
	exchangingHeaders phase = iota
	loggingIn
	opening
	opened
)

var emptyFrame = []byte(proto.EmptyFrame)

// Handshake implements transport.Codec.
func (c *codec) Handshake(ctx context.Context) error {
	if c.conn.Header != proto.SASLHeader {
		return c.refuseHeader(proto.SASLHeader, "the client must log in with SASL")
	}
	if err := c.logIn(ctx); err != nil {
		return err
	}
	if err := c.exchangeHeaders(); err != nil {
		return err
	}
	return c.open(ctx)
}

// refuseHeader answers with the header that the client should have sent.
func (c *codec) refuseHeader(want, reason string) error {
	if err := c.conn.Write([]byte(want)); err != nil {
		return err
	}
	return proto.Errorf(proto.FramingError, "%s", reason)
}

func (c *codec) logIn(ctx context.Context) error {
	c.phase = loggingIn
	offer := proto.NewFrame([]byte(proto.SASLHeader), 0, proto.SASLMechanismsType)
	mechanisms := slices.Concat(c.conn.Mechanisms(), []string{anonymous})
	if err := c.conn.Write(offer.Value(proto.Symbols(mechanisms...)).EndFrame(0)); err != nil {
		return err
	}
	mechanism, response, err := c.readLogin()
	if err != nil {
		return err
	}
	if mechanism == anonymous {
		c.conn.Peer.Mechanism = anonymous
		err = c.conn.LogInAnonymously(ctx)
	} else {
		err = c.conn.LogIn(ctx, mechanism, response)
	}
	if err != nil {
		return err
	}
	c.phase = exchangingHeaders
	return c.conn.Write(saslOutcome(saslOK))
}

// readLogin asks with an empty challenge for a password that did not come at once.
func (c *codec) readLogin() (mechanism, response string, err error) {
	fields, err := c.expect(proto.SASLInitType)
	if err != nil {
		return "", "", err
	}
	mechanism = fields.At(0).Text()
	if !fields.At(1).IsNull() || mechanism != "PLAIN" {
		return mechanism, fields.At(1).Text(), nil
	}
	challenge := proto.NewFrame(nil, 0, proto.SASLChallengeType)
	if err := c.conn.Write(challenge.Binary(nil).EndFrame(0)); err != nil {
		return "", "", err
	}
	fields, err = c.expect(proto.SASLResponseType)
	return mechanism, fields.At(0).Text(), err
}

func saslOutcome(code uint8) []byte {
	outcome := proto.NewFrame(nil, 0, proto.SASLOutcomeType)
	return outcome.Ubyte(code).EndFrame(0)
}

func (c *codec) exchangeHeaders() error {
	var header string
	err := c.conn.Read(func(data []byte) (int, error) {
		if len(data) < len(proto.Header) {
			return len(proto.Header), amqp.ErrNeedMore
		}
		header = string(data[:len(proto.Header)])
		return len(header), nil
	})
	if err != nil {
		return err
	}
	if header != proto.Header {
		return c.refuseHeader(proto.Header, "the client sent no AMQP 1.0 header after its login")
	}
	c.phase = opening
	return c.conn.Write([]byte(proto.Header))
}

func (c *codec) open(ctx context.Context) error {
	fields, err := c.expect(proto.OpenType)
	if err != nil {
		return err
	}
	var request proto.Open
	if err := request.Parse(fields); err != nil {
		return err
	}
	if err := c.agree(&request); err != nil {
		return err
	}
	// Peer.Protocol is of machine version 2, so until that is in force this refuses the client.
	if err := c.conn.Open(ctx, command.OpenConnection{}); err != nil {
		return err
	}
	c.nodeName = c.conn.Session.NodeName()
	c.phase = opened
	return c.conn.Write(c.openFrame())
}

// agree takes over what the client asks for.
func (c *codec) agree(request *proto.Open) *proto.Error {
	config, peer := c.conn.Config, &c.conn.Peer
	idleTimeout := time.Duration(request.IdleTimeoutMillis) * time.Millisecond
	switch {
	case request.FrameMax < proto.MinFrameMax:
		return proto.Errorf(proto.InvalidField, "max-frame-size %d is below the minimum (%d)", request.FrameMax, proto.MinFrameMax)
	case idleTimeout != 0 && idleTimeout < minIdleTimeout:
		return proto.Errorf(proto.InvalidField, "idle-time-out %v is below the minimum (%v)", idleTimeout, minIdleTimeout)
	}
	c.peerFrameMax = int(min(request.FrameMax, config.FrameMax))
	c.conn.Heartbeat = transport.Heartbeat{Frame: emptyFrame, Every: idleTimeout / 2, Timeout: config.Heartbeat}

	peer.Protocol, peer.ClientID, peer.ClientProperties = "AMQP 1-0", request.ContainerID, request.Properties.Table()
	peer.FrameMax, peer.ChannelMax = config.FrameMax, min(request.ChannelMax, config.ChannelMax)
	peer.HeartbeatSeconds = uint16(config.Heartbeat / time.Second)
	peer.VHost = "/"
	if vhost, named := strings.CutPrefix(request.Hostname, "vhost:"); named {
		peer.VHost = vhost
	}
	return nil
}

// openFrame gives RabbitMQ's version, because clients choose features by it.
func (c *codec) openFrame() []byte {
	config := c.conn.Config
	var cluster string
	config.Broker.Query(func(view command.View) { cluster = view.Cluster().Name })
	properties := proto.NewMap(nil, 0)
	properties.Symbol("node").String(c.nodeName).Symbol("cluster_name").String(cluster)
	properties.Symbol("platform").String("Go").Symbol("product").String("Warren")
	properties.Symbol("version").String(amqp.RabbitMQVersion).Symbol("warren_version").String(config.Version)
	open := proto.Open{
		ContainerID: cmp.Or(c.nodeName, "warren"), FrameMax: config.FrameMax, ChannelMax: c.conn.Peer.ChannelMax,
		// The standard advises asking for half of the silence that ends the connection.
		IdleTimeoutMillis: uint32(min(config.Heartbeat.Milliseconds()/2, math.MaxUint32)),
		Offered:           proto.Symbols("LINK_PAIR_V1_0", "ANONYMOUS-RELAY"), Properties: properties.Done(),
	}
	return open.AppendFrame(nil)
}

// expect reads the next step of the handshake, which is valid until the next read.
func (c *codec) expect(want proto.Descriptor) (fields proto.Value, err error) {
	for {
		frame, err := c.readFrame(handshakeFrameMax)
		switch {
		case err != nil:
			return fields, err
		case frame.Type == want:
			return frame.Fields, nil
		case frame.Type != 0:
			return fields, proto.Errorf(proto.IllegalState, "expected performative 0x%x, got 0x%x", uint64(want), uint64(frame.Type))
		}
	}
}

// readFrame is for the handshake and the goodbye.
func (c *codec) readFrame(frameMax int) (frame proto.Frame, err error) {
	err = c.conn.Read(func(data []byte) (size int, err error) {
		frame, size, err = proto.ParseFrame(data, frameMax)
		return size, err
	})
	return frame, err
}
