package amqp091

import (
	"errors"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/transport"
)

// Decode implements transport.Codec.
func (c *codec) Decode(data []byte) (rest []byte, need int, err error) {
	for {
		frame, size, err := amqp.ParseFrame(data, int(c.conn.Peer.FrameMax))
		if err != nil {
			if errors.Is(err, amqp.ErrNeedMore) {
				return data, size, nil
			}
			return data, 0, err
		}
		if err := c.handleFrame(frame, data[:size]); err != nil {
			return data[size:], 0, err
		}
		data = data[size:]
	}
}

func (c *codec) handleFrame(frame amqp.Frame, raw []byte) error {
	var id amqp.MethodID
	if frame.Type == amqp.FrameMethod {
		id = amqp.PeekMethodID(frame.Payload)
	}
	ch := c.recent
	if ch == nil || ch.number != frame.Channel {
		ch = c.channels[frame.Channel]
		c.recent = ch
	}
	var err error
	switch {
	case frame.Type == amqp.FrameHeartbeat:
		if frame.Channel != 0 {
			err = amqp.ConnectionError(amqp.UnexpectedFrame, "heartbeat on channel %d", frame.Channel)
		}
	case frame.Channel == 0:
		err = c.handleConnectionFrame(frame, raw)
	case ch == nil:
		err = c.handleUnopened(frame, id)
	case ch.held:
		c.conn.Hold(raw)
	case ch.discarding:
		err = c.handleClosing(ch, frame, id)
	case ch.receiving() && frame.Type == amqp.FrameMethod && ch.State().Ending:
		ch.discard() // told of an error, the client gave up its message
		err = c.handleClosing(ch, frame, id)
	case ch.receiving() || frame.Type != amqp.FrameMethod:
		err = ch.handleContent(frame)
	case id == amqp.BasicPublishID && c.conn.Alarm() != nil:
		c.block(ch, raw)
	default:
		err = c.handleMethod(ch, id, frame.Payload)
	}
	if err != nil {
		return c.blame(ch, frame.Type, id, err)
	}
	return nil
}

// blame closes the channel for an error that spares the connection. It returns any other.
func (c *codec) blame(ch *channel, frameType amqp.FrameType, id amqp.MethodID, err error) error {
	cause, ok := err.(*amqp.Error) //nolint:errorlint // a wrapped one is not about this frame
	if !ok {
		return err
	}
	if frameType != amqp.FrameMethod && ch != nil && ch.receiving() {
		id = amqp.BasicPublishID
	}
	if cause.Scope == amqp.ScopeConnection || ch == nil {
		return &fault{cause, id}
	}
	ch.discard()
	ch.Fail(&fault{cause, id})
	return nil
}

func (c *codec) handleConnectionFrame(frame amqp.Frame, raw []byte) error {
	if frame.Type != amqp.FrameMethod {
		return amqp.ConnectionError(amqp.UnexpectedFrame, "content frame on channel 0")
	}
	method, err := amqp.DecodeMethod(frame.Payload)
	if err != nil {
		return err
	}
	switch method := method.(type) {
	case *amqp.ConnectionClose:
		if !c.conn.Blocked() {
			return transport.ErrClientClosed
		}
		c.conn.Hold(raw) // close-ok vouches for the publishes before it
	case *amqp.ConnectionUpdateSecret:
		if c.conn.HasToken() {
			return c.conn.Renew(method.NewSecret)
		}
		// Passwords do not expire, so like RabbitMQ we accept any secret,
		// and it changes nothing of what the user may do.
		c.send(0, &amqp.ConnectionUpdateSecretOK{})
	case *amqp.ConnectionBlocked, *amqp.ConnectionUnblocked:
	default:
		return amqp.ConnectionError(amqp.CommandInvalid, "unexpected %s on channel 0", method.ID())
	}
	return nil
}

// block holds back a channel that publishes during an alarm. All its later
// frames wait too: an ack must not overtake the publish that it stands for.
func (c *codec) block(ch *channel, publish []byte) {
	ch.held = true
	c.conn.Hold(publish)
}

// NotifyBlocked implements transport.BlockNotifier.
func (c *codec) NotifyBlocked(reason string) {
	switch {
	case !c.wantsBlocked:
	case reason == "":
		c.send(0, &amqp.ConnectionUnblocked{})
	default:
		c.send(0, &amqp.ConnectionBlocked{Reason: reason})
	}
}

// Resume implements transport.Codec.
func (c *codec) Resume() {
	for _, ch := range c.channels {
		ch.held = false
	}
}
