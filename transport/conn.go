package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

var errLoginTimeout = errors.New("the client did not log in in time")

// Conn is one client's socket and session. Its methods are for the reader.
type Conn struct {
	Config  *Config
	Session *session.Session
	Header  string // the one of its protocol's Headers that the client sent

	// A Codec fills these in during its handshake. Peer comes with the addresses.
	Peer      command.Peer
	Heartbeat Heartbeat

	server       *Server
	socket       net.Conn
	alive        context.Context // ends with abort
	cancel       context.CancelFunc
	protocolName string
	codec        Codec
	running      atomic.Bool // the handshake is over
	pulse        pulse
	notice       notice

	// The reader's own.
	in       input
	stats    Stats // changes that the server has not been told
	identity auth.Identity
	admitted bool
	closing  bool
	alarm    *session.Alarm // as of the last read
	held     []byte         // frames that wait for it to clear

	share         share
	assemblyBytes int64 // as of the last read
}

func newConn(s *Server, socket net.Conn) *Conn {
	c := &Conn{Config: &s.config, server: s, socket: socket}
	c.alive, c.cancel = context.WithCancel(context.Background())
	c.Session = session.New(c.alive, session.Config{
		Broker:   s.config.Broker,
		Limits:   s.config.Bounds.Limits,
		Meter:    (*meter)(c),
		Stopped:  func(error) { c.endRead() },
		Panicked: c.panicked,
	})
	return c
}

// serve runs the connection from its first byte to its last, and is its reader.
func (c *Conn) serve(protocols []Protocol) {
	c.protocolName = protocols[0].Name
	var writer sync.WaitGroup
	defer func() {
		c.abort()
		_ = c.socket.Close() // frees what a tunnel holds
		writer.Wait()
		c.Session.Detach()
		c.setShare(share{})
	}()
	_ = c.guard(func() error {
		// A login runs deep. On a stack of its own, it leaves that of an idle reader half the size.
		var err error
		var login sync.WaitGroup
		login.Go(func() { err = c.guard(func() error { return c.handshake(protocols) }) })
		login.Wait()
		writer.Go(c.write)
		if err == nil {
			c.log(slog.LevelDebug, "opened")
			c.running.Store(true)
			c.startHeartbeats()
			err = c.guard(c.run)
		}
		c.finish(err, writer.Wait)
		return nil
	})
}

func (c *Conn) handshake(protocols []Protocol) error {
	timeout := c.Config.LoginTimeout
	timer := time.AfterFunc(timeout, func() {
		c.Session.Stop(errLoginTimeout)
		c.abort()
	})
	defer timer.Stop()
	// Waits for the cluster end earlier, which leaves time to say why.
	ctx, cancel := context.WithTimeout(c.server.serving, timeout-timeout/10)
	defer cancel()

	protocol, err := c.pickProtocol(protocols)
	if err != nil {
		return err
	}
	c.describePeer()
	c.protocolName, c.codec = protocol.Name, protocol.NewCodec(c)
	return c.codec.Handshake(context.WithValue(ctx, protocolKey{}, protocol.Name))
}

func (c *Conn) describePeer() {
	local, remote := addressOf(c.socket.LocalAddr()), addressOf(c.socket.RemoteAddr())
	c.Peer.TLS = c.secured() != nil
	c.Peer.Name = remote.String() + " -> " + local.String()
	c.Peer.Host, c.Peer.Port = local.Addr().String(), local.Port()
	c.Peer.PeerHost, c.Peer.PeerPort = remote.Addr().String(), remote.Port()
}

func addressOf(address net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(address.String()) // what is not IP is no loopback address either
	return netip.AddrPortFrom(parsed.Addr().Unmap(), parsed.Port())
}

// Write is for the handshake. After it, frames go through the session.
func (c *Conn) Write(data []byte) error {
	if _, err := c.socket.Write(data); err != nil {
		return fmt.Errorf("write frames: %w", err)
	}
	return nil
}

// guard turns a panic into an error that closes this connection alone.
func (c *Conn) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = c.panicked(cause)
		}
	}()
	return work()
}

func (c *Conn) panicked(cause any) error {
	c.log(slog.LevelError, "panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
	return amqp.ConnectionError(amqp.InternalError, "see the log of the node")
}

func (c *Conn) log(level slog.Level, what string, attributes ...any) {
	if logger := c.Config.Logger; logger.Enabled(c.alive, level) {
		who := []any{"client", c.socket.RemoteAddr().String(), "user", c.Peer.User, "vhost", c.Peer.VHost}
		logger.Log(c.alive, level, c.protocolName+" connection "+what, append(who, attributes...)...)
	}
}

// endRead makes the reader look around, if it is in a read.
func (c *Conn) endRead() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // a closed socket has woken it already
}

// abort ends every wait of the reader and the writer, with no word to the client.
func (c *Conn) abort() {
	c.cancel()
	_ = c.bareSocket().Close()
}

// isRefusal is false for an error of the socket, which no client can be told about.
func isRefusal(err error) bool {
	_, ok := errors.AsType[*amqp.Error](err)
	return ok
}
