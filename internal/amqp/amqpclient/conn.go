package amqpclient

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// The input buffer grows only on a busy connection, so that thousands of quiet ones stay small.
	minInputBytes = 8 << 10
	maxInputBytes = 4 * maxFrameBytes

	// maxReadFrameBytes is more than was agreed, since a content header cannot be
	// split, and a broker adds headers to what a publisher has sent.
	maxReadFrameBytes = 1 << 20

	missedHeartbeats = 3
	closeTimeout     = 10 * time.Second
)

// ErrClosed is what reading gives once the broker has answered BeginClose.
var ErrClosed = errors.New("the connection is closed")

// NetworkError is a broker that cannot be reached, or a connection that broke.
type NetworkError struct {
	Addr string
	Err  error
}

func (e *NetworkError) Error() string { return fmt.Sprintf("connection to %s: %v", e.Addr, e.Err) }
func (e *NetworkError) Unwrap() error { return e.Err }

// Refusal is the broker's closing of the channel or the connection.
type Refusal struct {
	Code  amqp.ReplyCode
	Scope amqp.Scope
	Text  string
}

func (e *Refusal) Error() string { return e.Text }

// Conn is a connection with one open channel. One goroutine may read it, and any may write.
type Conn struct {
	addr      string
	socket    net.Conn
	frameMax  int
	heartbeat time.Duration
	server    amqp.Table

	input      []byte
	start, end int // of the unread part of input
	filled     bool

	writing sync.Mutex
	beating sync.WaitGroup
	abort   sync.Once
	aborted chan struct{}

	// Idle, if set, is called by the reader before it waits for the socket.
	Idle func() error
	// Blocked, if set, is told why the broker blocks publishing, and "" when it no longer does.
	Blocked func(reason string)
}

// FrameMax is the agreed size limit of a frame.
func (c *Conn) FrameMax() int { return c.frameMax }

// ServerProperty gives a text that the broker has told of itself, such as "product".
func (c *Conn) ServerProperty(name string) string {
	value, _ := c.server.Get(name)
	text, _ := value.Text()
	return text
}

// Reopen is for the reader, after a *Refusal of the channel. It opens a new one.
func (c *Conn) Reopen() error {
	if err := c.Send(&amqp.ChannelCloseOK{}); err != nil {
		return err
	}
	return c.Call(&amqp.ChannelOpen{}, &amqp.ChannelOpenOK{})
}

// Write sends whole frames.
func (c *Conn) Write(frames []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.socket.Write(frames); err != nil {
		return &NetworkError{c.addr, err}
	}
	return nil
}

// Send writes one method.
func (c *Conn) Send(method amqp.Method) error {
	if method.ID().Class() == amqp.ConnectionStartID.Class() {
		return c.Write(method.AppendFrame(nil, 0))
	}
	return c.Write(method.AppendFrame(nil, Channel))
}

// Call sends a request, and decodes the next method into reply.
func (c *Conn) Call(request, reply amqp.Method) error {
	if err := c.Send(request); err != nil {
		return err
	}
	return c.Expect(reply)
}

// Expect decodes the next frame into method.
func (c *Conn) Expect(method amqp.Method) error {
	frame, err := c.Next()
	if err != nil {
		return err
	}
	if frame.Type != amqp.FrameMethod || amqp.PeekMethodID(frame.Payload) != method.ID() {
		return fmt.Errorf("%s sent something else where %s was due", c.addr, method.ID())
	}
	return method.Decode(frame.Payload)
}

// Next returns a frame that is valid until the next read. It deals with
// heartbeats and blocking, and turns closes and cancels into a *Refusal.
func (c *Conn) Next() (amqp.Frame, error) {
	for {
		frame, size, err := amqp.ParseFrame(c.input[c.start:c.end], maxReadFrameBytes)
		if err != nil {
			if errors.Is(err, amqp.ErrNeedMore) {
				err = c.fill(size)
			}
			if err != nil {
				return frame, err
			}
			continue
		}
		c.start += size
		if frame.Type == amqp.FrameHeartbeat {
			continue
		}
		if frame.Type != amqp.FrameMethod {
			return frame, nil
		}
		switch amqp.PeekMethodID(frame.Payload) {
		case amqp.ConnectionBlockedID, amqp.ConnectionUnblockedID, amqp.ConnectionCloseID,
			amqp.ConnectionCloseOKID, amqp.ChannelCloseID, amqp.BasicCancelID:
			if err := c.notice(frame.Payload); err != nil {
				return frame, err
			}
		default:
			return frame, nil
		}
	}
}

func (c *Conn) notice(payload []byte) error {
	method, err := amqp.DecodeMethod(payload)
	if err != nil {
		return err
	}
	reason := ""
	switch m := method.(type) {
	case *amqp.ConnectionCloseOK:
		return ErrClosed
	case *amqp.ConnectionClose:
		return &Refusal{m.ReplyCode, amqp.ScopeConnection, m.ReplyText}
	case *amqp.ChannelClose:
		return &Refusal{m.ReplyCode, amqp.ScopeChannel, m.ReplyText}
	case *amqp.BasicCancel:
		return &Refusal{amqp.NotFound, amqp.ScopeChannel, "the broker cancelled the consumer: its queue is gone"}
	case *amqp.ConnectionBlocked:
		reason = m.Reason
	}
	if c.Blocked != nil {
		c.Blocked(reason)
	}
	return nil
}

func (c *Conn) fill(needBytes int) error {
	if c.Idle != nil {
		if err := c.Idle(); err != nil {
			return err
		}
	}
	unread := c.input[c.start:c.end]
	if needBytes > len(c.input) || c.filled && len(c.input) < maxInputBytes {
		c.input = make([]byte, max(needBytes, min(2*len(c.input), maxInputBytes)))
	}
	c.start, c.end = 0, copy(c.input, unread)
	if c.heartbeat > 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(missedHeartbeats * c.heartbeat)) // the read fails too
	}
	n, err := c.socket.Read(c.input[c.end:])
	c.end += n
	c.filled = c.end == len(c.input)
	if n == 0 && err != nil {
		return &NetworkError{c.addr, err}
	}
	return nil
}

func (c *Conn) beat() {
	ticker := time.NewTicker(c.heartbeat / 2)
	defer ticker.Stop()
	for frame := amqp.AppendHeartbeat(nil); ; {
		select {
		case <-c.aborted:
			return
		case <-ticker.C:
			if c.Write(frame) != nil {
				return
			}
		}
	}
}

// BeginClose asks the broker to close. The reader goes on until ErrClosed.
func (c *Conn) BeginClose() error {
	return c.Send(&amqp.ConnectionClose{ReplyCode: amqp.ReplySuccess})
}

// Close is for the reader. It returns nil once the broker has dealt with all that was sent.
func (c *Conn) Close() error {
	defer c.Abort()
	defer time.AfterFunc(closeTimeout, c.Abort).Stop()
	c.Idle = nil
	err := c.BeginClose()
	for err == nil {
		_, err = c.Next()
	}
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

// Abort drops the connection, and fails its reads and writes. It may be called at any time.
func (c *Conn) Abort() {
	c.abort.Do(func() {
		close(c.aborted)
		c.socket.Close()
	})
	c.beating.Wait()
}
