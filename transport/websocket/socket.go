package websocket

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/warren-broker/warren/transport"
)

var errText = errors.New("the client sent a text message, and this protocol takes binary ones")

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// socket is the bytes of a WebSocket's messages, as one stream.
//
// The server interrupts reads with deadlines, which the library does not
// survive. So a goroutine reads from the library, and hands over through a pipe.
type socket struct {
	net.Conn // what carries the WebSocket
	options  *Options

	start         sync.Once
	input, filler net.Conn // the ends of the pipe
	failure       error    // why the pipe was closed
	page          transport.Page
	upgraded      atomic.Pointer[websocket.Conn]

	frames frames // the writer's own
}

func newSocket(inner net.Conn, options *Options) *socket {
	s := &socket{Conn: inner, options: options}
	s.input, s.filler = net.Pipe()
	return s
}

func (s *socket) NetConn() net.Conn    { return s.Conn }
func (s *socket) Page() transport.Page { return s.page }

func (s *socket) Read(data []byte) (int, error) {
	s.start.Do(func() { go s.fill() })
	n, err := s.input.Read(data)
	if errors.Is(err, io.EOF) {
		err = s.failure
	}
	return n, err
}

func (s *socket) SetReadDeadline(t time.Time) error { return s.input.SetReadDeadline(t) }

func (s *socket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// Close sends the closing message and awaits the answer. Closing NetConn cuts that short.
func (s *socket) Close() error {
	_ = s.input.Close() // never fails
	if conn := s.upgraded.Load(); conn != nil {
		return conn.Close(websocket.StatusNormalClosure, "")
	}
	return s.Conn.Close()
}

// fill runs until the client hangs up, or the socket is closed.
func (s *socket) fill() {
	defer s.filler.Close()
	conn, err := s.upgrade()
	if err == nil {
		s.upgraded.Store(conn)
	}
	for err == nil {
		err = s.passMessage(conn)
	}
	if websocket.CloseStatus(err) >= 0 || errors.Is(err, io.EOF) {
		err = io.EOF
	}
	s.failure = err
}

func (s *socket) passMessage(conn *websocket.Conn) error {
	kind, message, err := conn.Reader(context.Background())
	if err != nil {
		return err
	}
	if kind == websocket.MessageText && s.options.NewFramer == nil {
		_ = conn.Close(websocket.StatusUnsupportedData, errText.Error()) // it is closed either way
		return errText
	}
	buffer := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buffer)
	_, err = io.CopyBuffer(s.filler, message, buffer[:])
	if errors.Is(err, io.ErrClosedPipe) {
		_, _ = io.Copy(io.Discard, message) // Close waits for what follows it
	}
	return err
}
