package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// connection is what a client's reader and writer share with the goroutine
// that applies the log.
type connection struct {
	server *Server
	socket net.Conn
	alive  context.Context // ends with abort
	cancel context.CancelFunc

	// These are fixed by the end of the handshake.
	peer            command.Peer
	session         command.Session
	wantsBlocked    bool
	wantsCancels    bool
	channelsLimited bool

	readerSignal chan struct{} // something that the reader may wait for has changed
	writerSignal chan struct{} // the outbox has changed

	// listening is 0 unless the reader waits for the client. Then it is 1 and
	// the heartbeat ticks since.
	listening atomic.Int32

	mu       sync.Mutex
	outbox   outbox
	channels map[command.ChannelID]*channel // those that the machine may still speak of
	pulse    *time.Timer
	opened   *command.Reply // the answer to OpenConnection
	stop     error          // why the reader must stop
	failure  *fault         // the machine's or the epoch's reason to close, which outranks the reader's
	closed   bool           // CloseConnection has been applied
	ended    bool           // the epoch is over
	broken   bool           // the socket takes no more writes
}

// fault is an error for the client, with the method that caused it, if one did.
type fault struct {
	cause  *amqp.Error
	method amqp.MethodID
}

func (f *fault) Error() string { return f.cause.Error() }

// faultOf returns nil for an error of the socket, which no client can be told about.
func faultOf(err error) *fault {
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	if cause, ok := errors.AsType[*amqp.Error](err); ok {
		return &fault{cause: cause}
	}
	return nil
}

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{
		server:       s,
		socket:       socket,
		readerSignal: make(chan struct{}, 1),
		writerSignal: make(chan struct{}, 1),
		channels:     map[command.ChannelID]*channel{},
	}
	c.alive, c.cancel = context.WithCancel(context.Background())
	return c
}

// serve runs the connection from its first byte to its last, and is its reader.
func (c *connection) serve() {
	r := &reader{connection: c, numbers: map[uint16]*channel{}}
	var writer sync.WaitGroup
	defer func() {
		c.abort()
		writer.Wait()
		if c.session != nil {
			c.session.Detach()
		}
	}()
	_ = c.guard(func() error {
		err := c.guard(r.handshake)
		writer.Go(c.write)
		if err == nil {
			c.log(slog.LevelDebug, "AMQP connection opened")
			c.startHeartbeats()
			err = c.guard(r.run)
		}
		r.finish(err, writer.Wait)
		return nil
	})
}

// guard turns a panic into an error that closes this connection alone.
func (c *connection) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log(slog.LevelError, "AMQP connection panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = amqp.ConnectionError(amqp.InternalError, "see the log of the node")
		}
	}()
	return work()
}

func (c *connection) log(level slog.Level, message string, attributes ...any) {
	if logger := c.server.config.Logger; logger.Enabled(c.alive, level) {
		who := []any{"client", c.socket.RemoteAddr().String(), "user", c.peer.User, "vhost", c.peer.VHost}
		logger.Log(c.alive, level, message, append(who, attributes...)...)
	}
}

// interrupt makes the reader close the connection. The first cause counts.
func (c *connection) interrupt(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interruptLocked(cause)
}

func (c *connection) interruptLocked(cause error) {
	if c.stop == nil {
		c.stop = cause
	}
	c.wakeReader()
}

// wakeReader makes the reader look at the shared state, even if it is in a read.
func (c *connection) wakeReader() {
	signal(c.readerSignal)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // a closed socket has woken it already
}

// abort ends every wait of the reader and the writer, with no word to the client.
func (c *connection) abort() {
	c.cancel()
	socket := c.socket
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn() // the alert that closes TLS could block
	}
	_ = socket.Close()
}

// await blocks the reader until ready, which runs under the lock, or until
// timeout fires or the connection is aborted. It tells whether ready held.
func (c *connection) await(timeout <-chan time.Time, ready func() bool) bool {
	for !c.check(ready) {
		select {
		case <-c.readerSignal:
		case <-timeout:
			return false
		case <-c.alive.Done():
			return false
		}
	}
	return true
}

func (c *connection) check(condition func() bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return condition()
}

// stopped returns the reason for the reader to stop, if there is one.
func (c *connection) stopped() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop == nil && c.alive.Err() != nil {
		return net.ErrClosed
	}
	return c.stop
}

// send queues a method behind all that waits for the client.
func (c *connection) send(number uint16, method amqp.Method) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sendLocked(number, method)
}

func (c *connection) sendLocked(number uint16, method amqp.Method) {
	c.outbox.push(&item{data: method.AppendFrame(nil, number)})
	signal(c.writerSignal)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
