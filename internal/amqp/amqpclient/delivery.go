package amqpclient

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
)

// Delivery is a consumed message. Reading into one reuses its memory.
type Delivery struct {
	amqp.BasicDeliver
	Content

	method []byte
}

// Content is a message without its address.
type Content struct {
	Properties []byte // in wire form
	Body       []byte // its first keepBytes
	BodyBytes  uint64
}

// NextDelivery reads a whole message, and keeps at most keepBytes of its body.
// It passes over the replies to consumes and cancels.
func (c *Conn) NextDelivery(d *Delivery, keepBytes int) error {
	for {
		payload, err := c.nextOf(amqp.FrameMethod)
		if err != nil {
			return err
		}
		if amqp.PeekMethodID(payload) == amqp.BasicDeliverID {
			d.method = append(d.method[:0], payload...)
			break
		}
	}
	if err := d.Decode(d.method); err != nil {
		return err
	}
	return c.ReadContent(&d.Content, keepBytes)
}

// ReadContent reads the frames that follow a basic.deliver or a basic.return.
func (c *Conn) ReadContent(d *Content, keepBytes int) error {
	header, err := c.nextOf(amqp.FrameHeader)
	if err != nil {
		return err
	}
	bodyBytes, properties, err := amqp.ParseContentHeader(header)
	if err != nil {
		return err
	}
	d.BodyBytes, d.Properties, d.Body = bodyBytes, append(d.Properties[:0], properties...), d.Body[:0]
	for read := uint64(0); read < bodyBytes; {
		part, err := c.nextOf(amqp.FrameBody)
		if err != nil {
			return err
		}
		read += uint64(len(part))
		d.Body = append(d.Body, part[:min(len(part), keepBytes-len(d.Body))]...)
	}
	return nil
}

func (c *Conn) nextOf(want amqp.FrameType) ([]byte, error) {
	frame, err := c.Next()
	if err == nil && frame.Type != want {
		err = fmt.Errorf("%s sent a frame of type %d where type %d was due", c.addr, frame.Type, want)
	}
	return frame.Payload, err
}
