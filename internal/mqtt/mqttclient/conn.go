// Package mqttclient is a thin MQTT client, for the benchmark and for tests. It
// reads and writes packets, and keeps no state of the session.
//
// It may import internal/mqtt.
package mqttclient

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/warren-broker/warren/internal/mqtt"
)

const readBytes = 64 << 10

// Conn is one connection. One goroutine may call Next while another writes.
type Conn struct {
	net.Conn
	Version mqtt.Version

	// Idle is called by Next before it waits for the socket.
	Idle func() error

	reader *bufio.Reader
	buffer []byte
}

// Packet is one that a server sends. Only the fields of its Type are set.
type Packet struct {
	Type       mqtt.Type
	Connack    mqtt.Connack
	Publish    mqtt.Publish
	Payload    []byte
	Ack        mqtt.Ack
	Suback     mqtt.Suback
	Disconnect mqtt.Disconnect
}

// New speaks a version of MQTT on a socket.
func New(socket net.Conn, version mqtt.Version) *Conn {
	c := &Conn{Conn: socket, Version: version}
	c.reader = bufio.NewReaderSize(idleReader{c}, readBytes)
	return c
}

type idleReader struct{ *Conn }

func (r idleReader) Read(into []byte) (int, error) {
	if r.Idle != nil {
		if err := r.Idle(); err != nil {
			return 0, err
		}
	}
	return r.Conn.Read(into)
}

// Send writes encoded packets.
func (c *Conn) Send(packets []byte) error {
	_, err := c.Write(packets)
	return err
}

// Connect sends a CONNECT, and fails unless it is accepted.
func (c *Conn) Connect(connect *mqtt.Connect) error {
	if err := c.Send(connect.Append(nil)); err != nil {
		return err
	}
	var p Packet
	if err := c.Expect(mqtt.CONNACK, &p); err != nil {
		return err
	}
	if p.Connack.Reason != mqtt.Success {
		return refusal("refused the connection", p.Connack.Reason, p.Connack.Properties)
	}
	return nil
}

// Expect is Next for a packet that must be of one type.
func (c *Conn) Expect(t mqtt.Type, p *Packet) error {
	switch err := c.Next(p); {
	case err != nil || p.Type == t:
		return err
	case p.Type == mqtt.DISCONNECT:
		return refusal("closed the connection", p.Disconnect.Reason, p.Disconnect.Properties)
	default:
		return fmt.Errorf("the broker sent %s in place of %s", p.Type, t)
	}
}

func refusal(what string, reason mqtt.Reason, list mqtt.Properties) error {
	if text, given := list.Get(mqtt.ReasonString); given {
		return mqtt.Errorf(reason, "the broker %s with reason 0x%02X: %q", what, reason, text.Data)
	}
	return mqtt.Errorf(reason, "the broker %s with reason 0x%02X", what, reason)
}

// Next reads a packet, whose slices are valid until the next call.
func (c *Conn) Next(p *Packet) error {
	h, body, err := c.read()
	if err != nil {
		return err
	}
	var wrong *mqtt.Error
	p.Type = h.Type
	switch h.Type {
	case mqtt.CONNACK:
		p.Connack, wrong = mqtt.ParseConnack(body, c.Version)
	case mqtt.PUBLISH:
		var payloadAt int
		payloadAt, wrong = p.Publish.Parse(h, body, c.Version)
		p.Payload = body[payloadAt:]
	case mqtt.PUBACK, mqtt.PUBREC, mqtt.PUBREL, mqtt.PUBCOMP:
		p.Ack, wrong = mqtt.ParseAck(h.Type, body, c.Version)
	case mqtt.SUBACK, mqtt.UNSUBACK:
		p.Suback, wrong = mqtt.ParseSuback(h.Type, body, c.Version)
	case mqtt.DISCONNECT:
		p.Disconnect, wrong = mqtt.ParseDisconnect(body, c.Version)
	}
	if wrong != nil {
		return fmt.Errorf("the broker sent a faulty %s: %w", h.Type, wrong)
	}
	return nil
}

func (c *Conn) read() (h mqtt.Header, body []byte, err error) {
	for size := 2; h.Bytes == 0; size++ {
		start, err := c.reader.Peek(size)
		if err != nil {
			return h, nil, err
		}
		var wrong *mqtt.Error
		h, wrong = mqtt.ParseHeader(start, c.Version)
		if wrong != nil {
			return h, nil, errors.Join(errors.New("the broker does not speak MQTT"), wrong)
		}
	}
	c.buffer = slices.Grow(c.buffer[:0], h.PacketBytes())[:h.PacketBytes()]
	_, err = io.ReadFull(c.reader, c.buffer)
	return h, c.buffer[h.Bytes:], err
}
