// Package amqpclient is the AMQP 0-9-1 client of links and the command line: one
// channel to a connection, frames read in place, and writes batched by the caller.
//
// Tests use amqp091-go. That library decodes tables into maps, which loses the
// order and the types that a link must pass on. It also makes a system call for
// each publish, which would make a benchmark's client the bottleneck.
//
// It may import internal/amqp.
package amqpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// Channel is the number of a connection's only channel.
	Channel = 1

	maxFrameBytes       = 128 << 10
	maxHeartbeatSeconds = 30
	handshakeTimeout    = 30 * time.Second
)

// Target is a broker and a login.
type Target struct {
	Addr, VHost    string
	User, Password string
	TLS            *tls.Config // nil for plain TCP
	Cluster        string      // if set, a broker with another cluster_name is not sent the login
	External       bool        // log in by the client certificate in TLS

	Heartbeat time.Duration // zero for the broker's
	Timeout   time.Duration // of Dial; zero for 30 seconds
}

// ParseURL reads an amqp:// or amqps:// URL. The latter uses secure, which may be nil.
func ParseURL(text string, secure *tls.Config) (Target, error) {
	uri, err := amqp091.ParseURI(strings.TrimSpace(text))
	if err != nil { // it would quote the password
		return Target{}, errors.New("an AMQP URL has the form amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, with special characters percent-encoded")
	}
	target := Target{Addr: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)), VHost: uri.Vhost, User: uri.Username, Password: uri.Password}
	if uri.Scheme == "amqps" {
		target.TLS = cmp.Or(secure, &tls.Config{})
	}
	return target, nil
}

// Dial logs in and opens the channel. The name is shown to the broker's operators.
// The context bounds only this call.
func Dial(ctx context.Context, target Target, name string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(target.Timeout, handshakeTimeout))
	defer cancel()
	dial := (&net.Dialer{}).DialContext
	if target.TLS != nil {
		dial = (&tls.Dialer{Config: target.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", target.Addr)
	if err != nil {
		return nil, &NetworkError{target.Addr, err}
	}
	c := &Conn{addr: target.Addr, socket: socket, frameMax: maxFrameBytes, input: make([]byte, minInputBytes), aborted: make(chan struct{})}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	err = c.handshake(target, name)
	if !stop() {
		err = &NetworkError{target.Addr, fmt.Errorf("no AMQP handshake: %w", ctx.Err())}
	}
	if err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

func (c *Conn) handshake(target Target, name string) error {
	if err := c.Write([]byte(amqp.ProtocolHeader)); err != nil {
		return err
	}
	var start amqp.ConnectionStart
	if err := c.Expect(&start); err != nil {
		if _, isTLS := c.socket.(*tls.Conn); isTLS {
			return err // in TLS 1.3, this is where a refusal of our certificate shows
		}
		return &NetworkError{c.addr, errors.New("it did not answer as an AMQP 0-9-1 broker: check the port, and amqp:// against amqps://")}
	}
	c.server = start.ServerProperties
	if cluster := c.ServerProperty("cluster_name"); target.Cluster != "" && cluster != target.Cluster {
		return &NetworkError{c.addr, fmt.Errorf("it belongs to the cluster %q, not %q", cluster, target.Cluster)}
	}
	var capabilities amqp.Table
	for _, capability := range []string{"authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify", "publisher_confirms"} {
		capabilities = capabilities.Append(capability, amqp.Bool(true))
	}
	login := &amqp.ConnectionStartOK{
		ClientProperties: amqp.Table{}.Append("product", amqp.String("Warren")).
			Append("connection_name", amqp.String(name)).Append("capabilities", amqp.Nested(capabilities)),
		Mechanism: "PLAIN", Response: "\x00" + target.User + "\x00" + target.Password, Locale: "en_US",
	}
	if target.External {
		login.Mechanism, login.Response = "EXTERNAL", ""
	}
	var tune amqp.ConnectionTune
	if err := c.Call(login, &tune); err != nil {
		return err
	}
	c.frameMax = int(min(cmp.Or(tune.FrameMax, maxFrameBytes), maxFrameBytes))
	seconds := min(cmp.Or(tune.Heartbeat, maxHeartbeatSeconds), maxHeartbeatSeconds)
	if target.Heartbeat > 0 {
		seconds = uint16(target.Heartbeat / time.Second)
	}
	if err := c.Send(&amqp.ConnectionTuneOK{ChannelMax: Channel, FrameMax: uint32(c.frameMax), Heartbeat: seconds}); err != nil {
		return err
	}
	c.heartbeat = time.Duration(seconds) * time.Second
	c.beating.Go(c.beat)
	if err := c.Call(&amqp.ConnectionOpen{VirtualHost: target.VHost}, &amqp.ConnectionOpenOK{}); err != nil {
		return err
	}
	return c.Call(&amqp.ChannelOpen{}, &amqp.ChannelOpenOK{})
}
