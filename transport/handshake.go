package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	// handshakeFrameMax bounds frames until the connection is open, and with
	// them the client's properties.
	handshakeFrameMax = 16 << 10

	// A login waits clusterWait for a node that is starting or between leaders.
	clusterWait  = 3 * time.Second
	clusterRetry = 50 * time.Millisecond
)

var (
	errLoginTimeout  = errors.New("the client did not log in in time")
	errNoGreeting    = errors.New("the client sent no protocol header")
	errOtherProtocol = errors.New("the client does not speak AMQP 0-9-1")
)

// handshake takes a new socket as far as connection.open-ok. The writer does
// not run yet.
func (r *reader) handshake() error {
	timeout := r.server.config.LoginTimeout
	timer := time.AfterFunc(timeout, func() {
		r.interrupt(errLoginTimeout)
		r.abort()
	})
	defer timer.Stop()
	// Waits for the cluster end earlier, which leaves time to say why.
	ctx, cancel := context.WithTimeout(r.server.serving, timeout-timeout/10)
	defer cancel()

	if err := r.greet(); err != nil {
		return err
	}
	if err := r.logIn(ctx); err != nil {
		return err
	}
	if err := r.tune(); err != nil {
		return err
	}
	return r.open(ctx)
}

func (r *reader) greet() error {
	for len(r.in.unread) < len(amqp.ProtocolHeader) {
		if err := r.readMore(len(amqp.ProtocolHeader)); err != nil {
			// A client that has not spoken AMQP gets no connection.close.
			if faultOf(err) != nil || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
				return errNoGreeting
			}
			return fmt.Errorf("read the protocol header: %w", err)
		}
	}
	header := string(r.in.unread[:len(amqp.ProtocolHeader)])
	r.in.unread = r.in.unread[len(header):]
	// RabbitMQ takes the header of AMQP 0-9 for 0-9-1, and py-amqp once sent it.
	if header != amqp.ProtocolHeader && header != "AMQP\x01\x01\x00\x09" {
		_, _ = r.socket.Write([]byte(amqp.ProtocolHeader)) // the socket is closed either way
		return fmt.Errorf("%w: it began with %q", errOtherProtocol, header)
	}
	local, remote := addressOf(r.socket.LocalAddr()), addressOf(r.socket.RemoteAddr())
	_, r.peer.TLS = r.socket.(*tls.Conn)
	r.peer.Name = remote.String() + " -> " + local.String()
	r.peer.Host, r.peer.Port = local.Addr().String(), local.Port()
	r.peer.PeerHost, r.peer.PeerPort = remote.Addr().String(), remote.Port()
	return nil
}

func addressOf(address net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(address.String()) // what is not IP is no loopback address either
	return netip.AddrPortFrom(parsed.Addr().Unmap(), parsed.Port())
}

func (r *reader) logIn(ctx context.Context) error {
	start := amqp.ConnectionStart{
		VersionMinor: 9, ServerProperties: r.server.properties(), Mechanisms: "PLAIN AMQPLAIN", Locales: "en_US",
	}
	certificate := r.clientCertificate()
	if certificate != nil {
		start.Mechanisms += " EXTERNAL"
	}
	var answer amqp.ConnectionStartOK
	if err := r.call(&start, &answer); err != nil {
		return err
	}
	r.peer.Mechanism, r.peer.ClientProperties = answer.Mechanism, answer.ClientProperties
	r.wantsBlocked = capable(answer.ClientProperties, "connection.blocked")
	r.wantsCancels = capable(answer.ClientProperties, "consumer_cancel_notify")
	return retryUnavailable(ctx, func() error { return r.authenticate(ctx, answer.Response, certificate) })
}

func (r *reader) clientCertificate() *x509.Certificate {
	if secured, ok := r.socket.(*tls.Conn); ok {
		if chains := secured.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0]
		}
	}
	return nil
}

func (s *Server) properties() amqp.Table {
	var cluster string
	s.config.Broker.Query(func(view command.View) { cluster = view.Cluster().Name })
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
		Append("version", amqp.String(s.config.Version))
}

func capable(clientProperties amqp.Table, capability string) bool {
	value, _ := clientProperties.Get("capabilities")
	capabilities, _ := value.Table()
	value, _ = capabilities.Get(capability)
	yes, _ := value.Bool()
	return yes
}

func (r *reader) tune() error {
	config := &r.server.config
	offer := amqp.ConnectionTune{
		ChannelMax: config.ChannelMax, FrameMax: config.FrameMax,
		Heartbeat: uint16((config.Heartbeat + time.Second - 1) / time.Second),
	}
	var answer amqp.ConnectionTuneOK
	if err := r.call(&offer, &answer); err != nil {
		return err
	}
	// A client that sets no limit of its own is held to ours.
	r.peer.ChannelMax = cmp.Or(answer.ChannelMax, offer.ChannelMax)
	r.peer.FrameMax = cmp.Or(answer.FrameMax, offer.FrameMax)
	r.peer.HeartbeatSeconds = answer.Heartbeat
	refuse := func(format string, got, limit any) error {
		return &fault{amqp.ConnectionError(amqp.NotAllowed, format, got, limit), amqp.ConnectionTuneOKID}
	}
	switch {
	case r.peer.FrameMax < amqp.MinFrameMax:
		return refuse("negotiated frame_max = %d is lower than the minimum allowed value (%d)", answer.FrameMax, amqp.MinFrameMax)
	case r.peer.FrameMax > offer.FrameMax:
		return refuse("negotiated frame_max = %d is higher than the maximum allowed value (%d)", answer.FrameMax, offer.FrameMax)
	case r.peer.ChannelMax > offer.ChannelMax:
		return refuse("negotiated channel_max = %d is higher than the maximum allowed value (%d)", answer.ChannelMax, offer.ChannelMax)
	}
	return nil
}

func (r *reader) open(ctx context.Context) error {
	var request amqp.ConnectionOpen
	if err := r.expect(&request); err != nil {
		return err
	}
	r.peer.VHost = request.VirtualHost
	if err := r.server.admit(); err != nil {
		return err
	}
	r.admitted = true
	err := retryUnavailable(ctx, func() error {
		session, err := r.server.config.Broker.Attach(r.connection)
		if err == nil {
			r.session = session
		}
		return err
	})
	if err != nil {
		return err
	}
	product, _ := r.peer.ClientProperties.Get("product")
	name, _ := product.Text()
	r.buffer().Add(0, command.OpenConnection{Peer: r.peer, LiveQos: name == "py-amqp"})
	if err := r.submit(); err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	answered := r.await(time.After(time.Until(deadline)), func() bool { return r.opened != nil || r.stop != nil })
	if err := r.stopped(); err != nil {
		return err
	}
	if !answered {
		return unavailable(command.ErrUnavailable)
	}
	r.channelsLimited = r.check(func() bool { return r.opened.ChannelsLimited })
	return r.writeMethod(&amqp.ConnectionOpenOK{})
}

// retryUnavailable returns nil or an error for the client.
func retryUnavailable(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, clusterWait)
	defer cancel()
	for {
		err := attempt()
		if err == nil || faultOf(err) != nil {
			return err
		}
		if sleep(ctx, clusterRetry) != nil {
			if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
				err = command.ErrUnavailable
			}
			return unavailable(err)
		}
	}
}

func unavailable(cause error) *amqp.Error {
	return amqp.ConnectionError(amqp.ConnectionForced, "%v; try again, or try another node", cause)
}

func (r *reader) call(request, answer amqp.Method) error {
	if err := r.writeMethod(request); err != nil {
		return err
	}
	return r.expect(answer)
}

func (r *reader) writeMethod(method amqp.Method) error {
	if _, err := r.socket.Write(method.AppendFrame(nil, 0)); err != nil {
		return fmt.Errorf("send %s: %w", method.ID(), err)
	}
	return nil
}

// expect reads the next step of the handshake into method.
func (r *reader) expect(method amqp.Method) error {
	for {
		frame, size, err := amqp.ParseFrame(r.in.unread, handshakeFrameMax)
		if errors.Is(err, amqp.ErrNeedMore) {
			if err = r.readMore(size); err == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		r.in.unread = r.in.unread[size:]
		switch id := amqp.PeekMethodID(frame.Payload); {
		case frame.Type == amqp.FrameHeartbeat:
		case frame.Type != amqp.FrameMethod || frame.Channel != 0:
			return amqp.ConnectionError(amqp.UnexpectedFrame, "expected %s on channel 0", method.ID())
		case id == method.ID():
			return method.Decode(frame.Payload)
		case id == amqp.ConnectionCloseID:
			return errClientClosed
		default:
			return &fault{amqp.ConnectionError(amqp.CommandInvalid, "expected %s, got %s", method.ID(), id), id}
		}
	}
}

func (r *reader) readMore(need int) error {
	if err := r.stopped(); err != nil {
		return err
	}
	if err := r.in.fill(r.socket, need); err != nil {
		return cmp.Or(r.stopped(), err)
	}
	return nil
}
