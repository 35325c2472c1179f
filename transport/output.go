package transport

import (
	"fmt"
	"sync"

	"github.com/warren-broker/warren/internal/session"
)

var outputs = sync.Pool{New: func() any { return new(Output) }}

// Output gathers frames for one write to the socket.
type Output struct {
	Bytes []byte
	conn  *Conn
}

// FlushIfFull follows each part of a body, so that a large one is never in memory at once.
func (o *Output) FlushIfFull() error {
	if len(o.Bytes) < session.WriteBytes {
		return nil
	}
	return o.flush()
}

func (o *Output) flush() error {
	if len(o.Bytes) == 0 {
		return nil
	}
	err := o.conn.Write(o.Bytes)
	o.Bytes = o.Bytes[:0]
	if err == nil && o.conn.pulse.listening.Load() > 1 {
		o.conn.Session.Wake() // for a paused reader, this is the client's sign of life
	}
	return err
}

// writer is a connection's session.Writer.
type writer struct {
	conn *Conn
	out  *Output // borrowed until the next Flush
}

// write runs until the session is finished, or the socket fails.
func (c *Conn) write() {
	err := c.guard(func() error { return c.Session.Run(&writer{conn: c}) })
	// After a failed write the reader goes on, to the end of what the client
	// has sent. After a failure of our own, a message may be cut short, and no
	// frame can follow that.
	if isRefusal(err) {
		c.Session.Stop(fmt.Errorf("cannot write to the client: %s", err.Error()))
	}
}

func (w *writer) Write(e *session.Event) error {
	if w.out == nil {
		w.out = outputs.Get().(*Output)
		w.out.conn = w.conn
	}
	if e.Kind == session.Sent {
		w.out.Bytes = append(w.out.Bytes, e.Data...)
		return nil
	}
	return w.conn.codec.Encode(w.out, e)
}

func (w *writer) Flush() error {
	if w.out == nil {
		return nil
	}
	err := w.out.flush()
	w.out.conn = nil
	outputs.Put(w.out)
	w.out = nil
	return err
}
