package mqtt

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// keepAliveChecks is how often a client's silence is looked at before it is too long.
const keepAliveChecks = 8

// Handshake implements transport.Codec.
func (c *codec) Handshake(ctx context.Context) error {
	connect, err := c.readConnect()
	if err != nil {
		return err
	}
	c.clientMaxPacket = connect.Properties.Number(mqtt.MaximumPacketSize, math.MaxUint32)
	if err := checkConnect(connect); err != nil {
		return refuse(err)
	}
	c.describeClient(connect)
	if err := c.logIn(ctx, connect); err != nil {
		return err
	}
	if err := c.conn.Open(ctx, command.OpenConnection{}); err != nil {
		return err
	}
	resumed, err := c.claimSession(connect)
	if err != nil {
		return err
	}
	// The writer does not run yet, so no delivery can come before these.
	packets := c.connack(connect, resumed.Existed).Append(nil, c.version)
	for _, release := range resumed.MQTT.Acks {
		packets = release.Append(packets, c.version)
	}
	c.accepted = true
	return c.conn.Write(packets)
}

func (c *codec) readConnect() (*mqtt.Connect, error) {
	var body []byte
	begun := false
	err := c.conn.Read(func(data []byte) (int, error) {
		begun = len(data) > 0
		h, err := mqtt.ParseHeader(data, mqtt.V311)
		switch {
		case err != nil:
			return 0, refuse(err)
		case h.Bytes == 0:
			return len(data) + 1, amqp.ErrNeedMore
		case h.Type != mqtt.CONNECT:
			return 0, refuse(mqtt.Errorf(mqtt.ProtocolError, "the client began with %s, and not with CONNECT", h.Type))
		case h.Rest > maxControlBytes:
			return 0, refuse(tooLarge(h))
		case len(data) < h.PacketBytes():
			return h.PacketBytes(), amqp.ErrNeedMore
		}
		body = data[h.Bytes:h.PacketBytes()] // nothing more is read until the handshake is over
		return h.PacketBytes(), nil
	})
	if !begun && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
		return nil, transport.ErrClientClosed // a port check, which is not worth a line in the log
	}
	if err != nil {
		return nil, err
	}
	var connect mqtt.Connect
	wrong := connect.Parse(body)
	c.version = connect.Version
	if wrong != nil {
		return nil, refuse(wrong)
	}
	return &connect, nil
}

func checkConnect(connect *mqtt.Connect) *mqtt.Error {
	id := connect.ClientID
	_, hasMethod := connect.Properties.Get(mqtt.AuthenticationMethod)
	_, hasData := connect.Properties.Get(mqtt.AuthenticationData)
	switch {
	case id == "" && (connect.Version == mqtt.V31 || connect.Version == mqtt.V311 && !connect.CleanStart):
		return mqtt.Errorf(mqtt.ClientIDNotValid, "this client needs a client id")
	case len(id) > command.MaxClientIDBytes:
		return mqtt.Errorf(mqtt.ClientIDNotValid, "a client id may have %d bytes, not %d", command.MaxClientIDBytes, len(id))
	case strings.ContainsFunc(id, unicode.IsControl), strings.HasPrefix(id, mqtt.SharePrefix):
		return mqtt.Errorf(mqtt.ClientIDNotValid, "client id %q holds a control character, or starts with %s", id, mqtt.SharePrefix)
	case hasMethod:
		return mqtt.Errorf(mqtt.BadAuthenticationMethod, "there is no enhanced authentication: log in with a password or a certificate")
	case hasData:
		return mqtt.Errorf(mqtt.ProtocolError, "there is authentication data without a method")
	case connect.Will != nil && !mqtt.ValidTopic(connect.Will.Topic):
		return mqtt.Errorf(mqtt.TopicNameInvalid, "the topic of the will is empty or holds a wildcard")
	}
	return nil
}

func (c *codec) describeClient(connect *mqtt.Connect) {
	peer := &c.conn.Peer
	peer.Protocol = command.MQTTProtocol + " " + strings.ReplaceAll(c.version.String(), ".", "-")
	peer.ClientID = connect.ClientID
	if peer.ClientID == "" {
		peer.ClientID = "auto-" + session.RandomToken()
	}
	peer.HeartbeatSeconds = connect.KeepAliveSeconds
	peer.ClientProperties = amqp.Table{}.Append("client_id", amqp.String(peer.ClientID))

	// There is no frame to send. Every only sets how exact the timeout is.
	timeout := time.Duration(connect.KeepAliveSeconds) * time.Second * 3 / 2
	c.conn.Heartbeat = transport.Heartbeat{Timeout: timeout, Every: timeout / keepAliveChecks}
}

// logIn also picks the vhost.
func (c *codec) logIn(ctx context.Context, connect *mqtt.Connect) (err error) {
	user, vhost, subject := string(connect.User), "", ""
	if colon := strings.LastIndexByte(user, ':'); colon >= 0 {
		vhost, user = user[:colon], user[colon+1:]
	}
	switch {
	case len(connect.User) > 0 || len(connect.Password) > 0:
		c.conn.Peer.Mechanism = "PLAIN"
		err = c.conn.LogInWithPassword(ctx, user, string(connect.Password))
	case slices.Contains(c.conn.Mechanisms(), "EXTERNAL"):
		c.conn.Peer.Mechanism, subject = "EXTERNAL", c.conn.CertificateSubject()
		err = c.conn.LogInWithCertificate(ctx)
	default:
		c.conn.Peer.Mechanism = "ANONYMOUS"
		err = c.conn.LogInAnonymously(ctx)
	}
	if cause, ok := errors.AsType[*amqp.Error](err); ok && cause.Code == amqp.AccessRefused {
		return &refusal{mqtt.BadUserOrPassword, err}
	}
	if err == nil && vhost == "" {
		vhost = c.mappedVHost(subject)
	}
	c.conn.Peer.VHost = vhost
	return err
}

// claimSession takes the client's session from whoever has it, on any node.
func (c *codec) claimSession(connect *mqtt.Connect) (*command.Reply, error) {
	c.expirySeconds = c.grantExpiry(wantedExpiry(connect))
	claim := command.MQTTConnect{
		CleanStart: connect.CleanStart, ExpirySeconds: c.expirySeconds,
		ReceiveMaximum: uint16(connect.Properties.Number(mqtt.ReceiveMaximum, defaultInFlight)),
	}
	c.channel = c.conn.Session.OpenContainedChannel(1, nil)
	if will := connect.Will; will != nil {
		claim.WillDelaySeconds = will.Properties.Number(mqtt.WillDelay, 0)
		key, properties := new(mqtt.Storer).Store(will, time.Now)
		err := c.channel.StageMessage(command.Envelope{Exchange: exchange, RoutingKey: key, Properties: properties, Body: connect.WillPayload})
		if err != nil {
			return nil, &refusal{mqtt.PacketTooLarge, err}
		}
	}
	return c.channel.Call(claim)
}

func wantedExpiry(connect *mqtt.Connect) uint32 {
	if connect.Version < mqtt.V5 && !connect.CleanStart {
		return math.MaxUint32
	}
	return connect.Properties.Number(mqtt.SessionExpiry, 0)
}

func (c *codec) grantExpiry(wantedSeconds uint32) uint32 {
	return uint32(min(int64(wantedSeconds), int64(c.options.MaxSessionExpiry/time.Second)))
}

func (c *codec) connack(connect *mqtt.Connect, sessionPresent bool) mqtt.Connack {
	var list mqtt.Properties
	list = list.AppendNumber(mqtt.TopicAliasMaximum, maxTopicAliases)
	list = list.AppendNumber(mqtt.MaximumPacketSize, uint32(c.maxPacketBytes()))
	if c.expirySeconds != wantedExpiry(connect) {
		list = list.AppendNumber(mqtt.SessionExpiry, c.expirySeconds)
	}
	if connect.ClientID == "" {
		list = list.AppendData(mqtt.AssignedClientID, []byte(c.conn.Peer.ClientID))
	}
	return mqtt.Connack{SessionPresent: sessionPresent, Properties: list}
}

// maxPacketBytes lets the largest message through, with any topic and properties.
func (c *codec) maxPacketBytes() int {
	return int(min(c.conn.Config.MaxMessageBytes+maxControlBytes, mqtt.MaxVarint))
}
