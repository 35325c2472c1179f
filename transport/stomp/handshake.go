package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

const (
	allVersions = "1.0,1.1,1.2"

	// minHeartbeatMillis is RabbitMQ's.
	minHeartbeatMillis = 1000
)

var heartbeatFrame = []byte("\n")

// Handshake implements transport.Codec.
func (c *codec) Handshake(ctx context.Context) error {
	f, err := c.readConnect()
	if err != nil {
		return err
	}
	c.version, err = chooseVersion(f)
	if err != nil {
		return err
	}
	sendMillis, expectMillis, err := c.agreeOnHeartbeats(f)
	if err != nil {
		return err
	}
	if err := c.logIn(ctx, f); err != nil {
		return err
	}
	peer := &c.conn.Peer
	peer.VHost = cmp.Or(f.get("host"), "/")
	peer.Protocol = c.name + " " + c.version.String()
	peer.ChannelMax = 1 + maxTransactions
	if name := f.get("client-id"); name != "" {
		peer.ClientProperties = amqp.Table{}.Append("connection_name", amqp.String(name))
	}
	if err := c.conn.Open(ctx, command.OpenConnection{}); err != nil {
		return err
	}
	c.parser = parser{version: c.version, limit: maxHeadBytes}
	c.sessionID = "session-" + session.RandomToken()
	c.main = c.conn.Session.OpenChannel(1, nil)
	if err := c.main.Request(command.SelectConfirms{}, true); err != nil {
		return err
	}
	return c.conn.Write(fmt.Appendf(nil, "CONNECTED\nversion:%s\nserver:Warren/%s\nsession:%s\nheart-beat:%d,%d\n\n\x00",
		c.version, c.conn.Config.Version, c.sessionID, sendMillis, expectMillis))
}

func (c *codec) readConnect() (*frame, error) {
	c.parser = parser{version: v12, limit: maxConnectBytes}
	var next piece
	for next.kind != head {
		err := c.conn.Read(func(data []byte) (size int, err error) {
			next, err = c.parser.next(data)
			if errors.Is(err, amqp.ErrNeedMore) {
				return len(data) + 1, err
			}
			return next.size, err
		})
		if err != nil {
			return nil, err
		}
	}
	f := &c.parser.frame
	if f.command != "CONNECT" && f.command != "STOMP" {
		return nil, invalid("the first frame must be CONNECT, not %s", f.command)
	}
	return f, nil
}

func chooseVersion(f *frame) (version, error) {
	accepted := cmp.Or(f.get("accept-version"), "1.0")
	offers := strings.Split(strings.ReplaceAll(accepted, " ", ""), ",")
	for _, v := range []version{v12, v11, v10} {
		if slices.Contains(offers, v.String()) {
			return v, nil
		}
	}
	return v10, invalid("the client accepts the versions %.100q, and the server has %s", accepted, allVersions)
}

func (c *codec) agreeOnHeartbeats(f *frame) (sendMillis, expectMillis uint64, err error) {
	offer := header{"heart-beat", cmp.Or(f.get("heart-beat"), "0,0")}
	first, second, _ := strings.Cut(strings.ReplaceAll(offer.value, " ", ""), ",")
	expectMillis, firstErr := strconv.ParseUint(first, 10, 32)
	sendMillis, secondErr := strconv.ParseUint(second, 10, 32)
	if firstErr != nil || secondErr != nil {
		return 0, 0, offer.unlike("two numbers of milliseconds, such as 10000,10000")
	}
	if sendMillis > 0 {
		sendMillis = max(sendMillis, minHeartbeatMillis)
	}
	if expectMillis > 0 {
		expectMillis = max(expectMillis, minHeartbeatMillis)
	}
	c.conn.Peer.HeartbeatSeconds = uint16(min(expectMillis/1000, math.MaxUint16))
	c.conn.Heartbeat = transport.Heartbeat{
		Frame:   heartbeatFrame,
		Every:   time.Duration(sendMillis) * time.Millisecond / 2,
		Timeout: time.Duration(expectMillis) * time.Millisecond * 2,
	}
	return sendMillis, expectMillis, nil
}

func (c *codec) logIn(ctx context.Context, f *frame) error {
	user, password := f.get("login"), f.get("passcode")
	if c.version == v10 {
		user, password = strings.TrimLeft(user, " "), strings.TrimLeft(password, " ")
	}
	switch {
	case user != "" || password != "":
		c.conn.Peer.Mechanism = "PLAIN"
		return c.conn.LogInWithPassword(ctx, strings.Clone(user), password)
	case slices.Contains(c.conn.Mechanisms(), "EXTERNAL"):
		c.conn.Peer.Mechanism = "EXTERNAL"
		return c.conn.LogInWithCertificate(ctx)
	default:
		c.conn.Peer.Mechanism = "ANONYMOUS"
		return c.conn.LogInAnonymously(ctx)
	}
}
