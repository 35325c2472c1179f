// Package amqp091 speaks AMQP 0-9-1: it turns frames into calls of a session,
// and the session's events into frames. The wire format is in internal/amqp.
//
// It may import transport, internal/amqp, internal/command and internal/session.
package amqp091

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/transport"
)

// Protocol is AMQP 0-9-1.
var Protocol = transport.Protocol{
	Name: "AMQP",
	// RabbitMQ takes the header of AMQP 0-9 for 0-9-1, and py-amqp once sent it.
	Headers: []string{amqp.ProtocolHeader, "AMQP\x01\x01\x00\x09"},
	NewCodec: func(conn *transport.Conn) transport.Codec {
		return &codec{conn: conn, channels: map[uint16]*channel{}}
	},
}

// codec is one connection's transport.Codec.
type codec struct {
	conn *transport.Conn

	// These are fixed by the end of the handshake.
	wantsBlocked bool
	wantsCancels bool

	// The reader's own.
	channels map[uint16]*channel
	recent   *channel // spares most frames the look-up in channels

	consumerTag []byte // the writer's own memory
}

// send queues a method behind all that waits for the client.
func (c *codec) send(number uint16, method amqp.Method) {
	c.conn.Session.Send(method.AppendFrame(nil, number))
}

// readFrame is for the handshake and the goodbye.
func (c *codec) readFrame(frameMax int) (frame amqp.Frame, err error) {
	err = c.conn.Read(func(data []byte) (size int, err error) {
		frame, size, err = amqp.ParseFrame(data, frameMax)
		return size, err
	})
	return frame, err
}
