package stomp

import (
	"errors"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/transport"
)

// Decode implements transport.Codec.
func (c *codec) Decode(data []byte) (rest []byte, need int, err error) {
	for {
		next, err := c.parser.next(data)
		if errors.Is(err, amqp.ErrNeedMore) {
			return data, len(data) + 1, c.awaitRoomForReceipts()
		}
		if err != nil {
			if !c.receipt.wanted {
				_ = c.noteReceipt() // the first error is the one to tell
			}
			return data, 0, err
		}
		if err := c.handle(next, data[:next.size]); err != nil {
			return data[next.size:], 0, err
		}
		data = data[next.size:]
	}
}

func (c *codec) handle(next piece, raw []byte) error {
	if next.kind == gap {
		return nil
	}
	// All that follows a held SEND waits too: an ACK must not overtake the SEND that it stands for.
	if c.holding || next.kind == head && c.parser.frame.command == "SEND" && c.conn.Alarm() != nil {
		c.holding = true
		c.conn.Hold(raw)
		return nil
	}
	if next.kind != head {
		return c.appendBody(next.body, next.kind == bodyEnd)
	}
	if err := c.noteReceipt(); err != nil {
		return err
	}
	f := &c.parser.frame
	if f.command == "SEND" {
		return c.beginSend(f)
	}
	if err := c.handleFrame(f); err != nil {
		return err
	}
	return c.promiseReceipt()
}

func (c *codec) handleFrame(f *frame) error {
	switch f.command {
	case "ACK", "NACK":
		return c.settle(f)
	case "SUBSCRIBE":
		return c.subscribe(f)
	case "UNSUBSCRIBE":
		return c.unsubscribe(f)
	case "BEGIN":
		return c.begin(f)
	case "COMMIT", "ABORT":
		return c.endTransaction(f)
	case "DISCONNECT":
		return transport.ErrClientClosed
	default:
		return invalid("the client has connected already")
	}
}

// Resume implements transport.Codec. What was held starts with a frame, and
// parsing it again brings the parser back to where it is now.
func (c *codec) Resume() {
	if c.holding {
		c.holding = false
		c.parser.restart()
	}
}
