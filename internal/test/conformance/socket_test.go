package conformance

import (
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	frameOverhead = 8
	bodyFrame     = 3
)

// socket sits under a client library, to see what it hides and to make it slow.
type socket struct {
	net.Conn

	bodyFrames, largestFrame atomic.Int64 // of those received
	partial                  []byte

	deaf     sync.Mutex // reads wait while a test holds it
	dribbles bool       // it writes a byte at a time
}

// config makes a client connect through s.
func (s *socket) config(config amqp.Config) amqp.Config {
	config.Dial = func(network, address string) (_ net.Conn, err error) {
		s.Conn, err = net.Dial(network, address)
		return s, err
	}
	return config
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.deaf.Lock()
	defer s.deaf.Unlock()
	for s.partial = append(s.partial, p[:n]...); len(s.partial) >= frameOverhead; {
		size := int(binary.BigEndian.Uint32(s.partial[3:])) + frameOverhead
		if len(s.partial) < size {
			break
		}
		if s.partial[0] == bodyFrame {
			s.bodyFrames.Add(1)
		}
		s.largestFrame.Store(max(s.largestFrame.Load(), int64(size)))
		s.partial = s.partial[size:]
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	if !s.dribbles {
		return s.Conn.Write(p)
	}
	for i := range p {
		if _, err := s.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}
