package peer

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// MaxFrameBytes bounds a frame. A longer one ends the connection.
	MaxFrameBytes = 16 << 20

	lengthBytes      = 4
	recordBytes      = 16 << 10
	readBufferBytes  = 128 << 10
	writeBufferBytes = 256 << 10
)

// Conn carries frames. One goroutine may read while another writes.
type Conn struct {
	// Remote is the node id of the other end.
	Remote string

	socket  *socket
	tls     *tls.Conn
	records *bufio.Writer // keeps a frame and its length in one TLS record
	length  [lengthBytes]byte
	onClose func()
}

// socket lies under TLS, which would make a system call for every 16 KiB.
type socket struct {
	net.Conn
	in *bufio.Reader

	mu  sync.Mutex    // TLS may write an alert while it reads
	out *bufio.Writer // nil unless a large frame is being gathered
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBufferBytes) }}

func (s *socket) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		return s.Conn.Write(p)
	}
	return s.out.Write(p)
}

func (s *socket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		s.out, _ = writeBuffers.Get().(*bufio.Writer)
		s.out.Reset(s.Conn)
	}
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		return nil
	}
	err := s.out.Flush()
	s.out.Reset(nil)
	writeBuffers.Put(s.out)
	s.out = nil
	return err
}

func newConn(raw net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	s := &socket{Conn: raw, in: bufio.NewReaderSize(raw, readBufferBytes)}
	secured := side(s, config)
	return &Conn{socket: s, tls: secured, records: bufio.NewWriterSize(secured, recordBytes)}
}

// Write buffers a frame. Flush reports any error.
func (c *Conn) Write(frame []byte) {
	if len(frame) > c.records.Available() {
		c.socket.gather()
	}
	// The writer remembers its first error.
	_, _ = c.records.Write(binary.BigEndian.AppendUint32(c.records.AvailableBuffer(), uint32(len(frame))))
	_, _ = c.records.Write(frame)
}

// Flush sends the buffered frames.
func (c *Conn) Flush() error {
	if err := c.records.Flush(); err != nil {
		return err
	}
	return c.socket.flush()
}

// Send writes one frame and flushes.
func (c *Conn) Send(frame []byte) error {
	c.Write(frame)
	return c.Flush()
}

// Read returns the next frame in memory of its own, of just that size.
func (c *Conn) Read() ([]byte, error) {
	if _, err := io.ReadFull(c.tls, c.length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(c.length[:])
	if size > MaxFrameBytes {
		return nil, fmt.Errorf("a peer sent a frame of %d bytes, over the limit of %d", size, MaxFrameBytes)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.tls, frame)
	return frame, err
}

// SendJSON sends a value as one frame. JSON lets builds of different ages add fields.
func (c *Conn) SendJSON(value any) error {
	frame, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Send(frame)
}

// ReadJSON reads what SendJSON sent.
func (c *Conn) ReadJSON(value any) error {
	frame, err := c.Read()
	if err != nil {
		return err
	}
	return json.Unmarshal(frame, value)
}

// Allow gives reads and writes that long from now. Zero lifts the limit.
func (c *Conn) Allow(d time.Duration) {
	var deadline time.Time
	if d != 0 {
		deadline = time.Now().Add(d)
	}
	_ = c.socket.SetDeadline(deadline) // fails only when closed, as the next read will
}

// Close frees any blocked read or write. It may be called from any goroutine, and repeatedly.
func (c *Conn) Close() {
	_ = c.socket.Close()
	c.onClose()
}
