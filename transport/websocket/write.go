package websocket

import (
	"context"
	"io"
	"net"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// maxTextBytes is the largest frame that is gathered to see whether it is text.
// A larger one is streamed as a binary message.
const maxTextBytes = 1 << 20

// frames is the state of a frame that takes several writes.
type frames struct {
	framer   Framer
	gathered []byte
	streamed io.WriteCloser
}

func (s *socket) Write(data []byte) (int, error) {
	conn := s.upgraded.Load()
	if conn == nil {
		return 0, net.ErrClosed
	}
	var err error
	if s.options.NewFramer == nil {
		err = conn.Write(context.Background(), websocket.MessageBinary, data)
	} else {
		err = s.writeFrames(conn, data)
	}
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

func (s *socket) writeFrames(conn *websocket.Conn, data []byte) error {
	f := &s.frames
	if f.framer == nil {
		f.framer = s.options.NewFramer()
	}
	for len(data) > 0 {
		size, end := f.framer.Next(data)
		if err := f.write(conn, data[:size], end); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func (f *frames) write(conn *websocket.Conn, part []byte, end bool) error {
	if f.streamed != nil {
		return f.stream(part, end)
	}
	if f.gathered != nil || !end {
		part = append(f.gathered, part...)
		f.gathered = nil
	}
	switch {
	case end && utf8.Valid(part):
		return conn.Write(context.Background(), websocket.MessageText, part)
	case end:
		return conn.Write(context.Background(), websocket.MessageBinary, part)
	case len(part) <= maxTextBytes:
		f.gathered = part
		return nil
	}
	message, err := conn.Writer(context.Background(), websocket.MessageBinary)
	if err != nil {
		return err
	}
	f.streamed = message
	return f.stream(part, false)
}

func (f *frames) stream(part []byte, end bool) error {
	message := f.streamed
	if _, err := message.Write(part); err != nil || !end {
		return err
	}
	f.streamed = nil
	return message.Close()
}
