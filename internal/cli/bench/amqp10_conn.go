package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/amqp10"
)

const (
	frameMax10      = 128 << 10
	sessionWindow10 = math.MaxInt32
)

// conn10 is a connection of AMQP 1.0 with one session. One goroutine may read it, and any may write.
type conn10 struct {
	socket   net.Conn
	frameMax int
	begin    amqp10.Begin // the broker's
	idle     func() error // is called by the reader before it waits for the socket

	input  []byte
	unread []byte

	writing sync.Mutex
}

// dial10 opens a connection that is dropped when alive ends.
func (r *run) dial10(dialing, alive context.Context, turn int, name string) (*conn10, error) {
	target := clientTarget(r.config, r.config.Targets, turn)
	dial := (&net.Dialer{}).DialContext
	if target.TLS != nil {
		dial = (&tls.Dialer{Config: target.TLS}).DialContext
	}
	socket, err := dial(dialing, "tcp", target.Addr)
	if err != nil {
		return nil, &amqpclient.NetworkError{Addr: target.Addr, Err: err}
	}
	context.AfterFunc(alive, func() { socket.Close() })
	defer time.AfterFunc(handshakeTime, func() { socket.Close() }).Stop()
	c := &conn10{socket: socket, input: make([]byte, 2*frameMax10)}
	if err := c.logIn(target); err != nil {
		return nil, fmt.Errorf("log in with AMQP 1.0: %w", err)
	}
	return c, c.open(alive, target.VHost, name)
}

func (c *conn10) logIn(target amqpclient.Target) error {
	if err := c.exchangeHeader(amqp10.SASLHeader); err != nil {
		return err
	}
	if _, err := c.expect(amqp10.SASLMechanismsType); err != nil {
		return err
	}
	login := amqp10.NewFrame(nil, 0, amqp10.SASLInitType)
	if err := c.Write(login.Symbol("PLAIN").Binary([]byte("\x00" + target.User + "\x00" + target.Password)).EndFrame(0)); err != nil {
		return err
	}
	outcome, err := c.expect(amqp10.SASLOutcomeType)
	if err != nil {
		return err
	}
	if code, _ := outcome.At(0).Uint(); code != 0 {
		return fmt.Errorf("the broker refused user %q with SASL code %d", target.User, code)
	}
	return c.exchangeHeader(amqp10.Header)
}

func (c *conn10) exchangeHeader(header string) error {
	err := c.Write([]byte(header))
	for err == nil && len(c.unread) < len(header) {
		err = c.fill()
	}
	if err != nil {
		return err
	}
	if string(c.unread[:len(header)]) != header {
		return errors.New("the broker does not speak it")
	}
	c.unread = c.unread[len(header):]
	return nil
}

func (c *conn10) open(alive context.Context, vhost, name string) error {
	open := amqp10.Open{ContainerID: name, Hostname: "vhost:" + vhost, FrameMax: frameMax10}
	begin := amqp10.Begin{IncomingWindow: sessionWindow10, OutgoingWindow: sessionWindow10, HandleMax: math.MaxUint32}
	if err := c.Write(begin.AppendFrame(open.AppendFrame(nil), 0)); err != nil {
		return err
	}
	if err := c.read(amqp10.OpenType, &open); err != nil {
		return err
	}
	c.frameMax = int(min(open.FrameMax, frameMax10))
	if open.IdleTimeoutMillis > 0 {
		go c.keepAlive(alive, time.Duration(open.IdleTimeoutMillis)*time.Millisecond/2)
	}
	return c.read(amqp10.BeginType, &c.begin)
}

func (c *conn10) keepAlive(alive context.Context, every time.Duration) {
	for {
		select {
		case <-alive.Done():
			return
		case <-time.After(every):
			_ = c.Write([]byte(amqp10.EmptyFrame)) // the reader reports a broken connection
		}
	}
}

// Write sends whole frames.
func (c *conn10) Write(frames []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.socket.Write(frames)
	return c.networkError(err)
}

func (c *conn10) networkError(err error) error {
	if err == nil {
		return nil
	}
	return &amqpclient.NetworkError{Addr: c.socket.RemoteAddr().String(), Err: err}
}

// BeginClose asks the broker to close. The reader goes on until amqpclient.ErrClosed.
func (c *conn10) BeginClose() error { return c.Write(amqp10.AppendClose(nil, nil)) }

func (c *conn10) whenIdle(idle func() error) { c.idle = idle }

type performative interface {
	Parse(amqp10.Value) *amqp10.Error
}

func parse10(fields amqp10.Value, into performative) error {
	if err := into.Parse(fields); err != nil {
		return fmt.Errorf("the broker sent a malformed frame: %s", err.Description)
	}
	return nil
}

func (c *conn10) read(want amqp10.Descriptor, into performative) error {
	fields, err := c.expect(want)
	if err != nil {
		return err
	}
	return parse10(fields, into)
}

// expect passes over other frames.
func (c *conn10) expect(want amqp10.Descriptor) (amqp10.Value, error) {
	for {
		frame, err := c.next()
		if err != nil || frame.Type == want {
			return frame.Fields, err
		}
	}
}

// next returns a frame that is valid until the next read. The end of a link, the session or the connection is an error.
func (c *conn10) next() (amqp10.Frame, error) {
	for {
		frame, size, err := amqp10.ParseFrame(c.unread, frameMax10)
		if errors.Is(err, amqp.ErrNeedMore) {
			err = c.fill()
			if err == nil {
				continue
			}
		}
		if err != nil {
			return frame, err
		}
		c.unread = c.unread[size:]
		switch frame.Type {
		case amqp10.DetachType:
			return frame, ending(frame.Fields.At(2), errors.New("the broker detached a link"))
		case amqp10.EndType:
			return frame, ending(frame.Fields.At(0), errors.New("the broker ended the session"))
		case amqp10.CloseType:
			return frame, ending(frame.Fields.At(0), amqpclient.ErrClosed)
		}
		return frame, nil
	}
}

func ending(cause amqp10.Value, otherwise error) error {
	if cause.IsNull() {
		return otherwise
	}
	return &amqpclient.Refusal{Text: amqp10.ParseError(cause).Error()}
}

func (c *conn10) fill() error {
	if c.idle != nil {
		if err := c.idle(); err != nil {
			return err
		}
	}
	kept := copy(c.input, c.unread)
	n, err := c.socket.Read(c.input[kept:])
	c.unread = c.input[:kept+n]
	if n > 0 {
		return nil
	}
	return c.networkError(err)
}
