package amqp10

import (
	"errors"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

// Decode implements transport.Codec.
func (c *codec) Decode(data []byte) (rest []byte, need int, err error) {
	if err := c.releaseHeld(); err != nil {
		return data, 0, err
	}
	for {
		frame, size, err := proto.ParseFrame(data, int(c.conn.Peer.FrameMax))
		if err != nil {
			if errors.Is(err, amqp.ErrNeedMore) {
				return data, size, nil
			}
			return data, 0, err
		}
		data = data[size:]
		if err := c.handleFrame(&frame); err != nil {
			return data, 0, err
		}
	}
}

// handleFrame, like all handlers of frames, returns only errors that end the connection.
func (c *codec) handleFrame(frame *proto.Frame) error {
	switch frame.Type {
	case 0:
		return nil
	case proto.CloseType:
		return transport.ErrClientClosed
	case proto.BeginType:
		return c.handleBegin(frame)
	}
	s := c.sessions[frame.Channel]
	switch {
	case frame.Type < proto.AttachType || frame.Type > proto.EndType:
		return proto.Errorf(proto.IllegalState, "performative 0x%x has no place on an open connection", uint64(frame.Type))
	case s == nil:
		return proto.Errorf(proto.IllegalState, "channel %d has no session", frame.Channel)
	case frame.Type == proto.EndType:
		delete(c.sessions, frame.Channel)
		return c.endSession(s, nil)
	case s.ending:
		return nil
	case frame.Type == proto.TransferType:
		return c.handleTransfer(s, frame)
	case frame.Type == proto.DispositionType:
		return c.handleDisposition(s, frame)
	case frame.Type == proto.FlowType:
		return c.handleFlow(s, frame)
	case frame.Type == proto.AttachType:
		return c.handleAttach(s, frame)
	default:
		return c.handleDetach(s, frame)
	}
}
