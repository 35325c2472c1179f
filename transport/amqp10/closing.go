package amqp10

import (
	"errors"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

var errNoFramesAgreed = errors.New("the client's input is not made of frames")

// Goodbye implements transport.Codec.
func (c *codec) Goodbye(refusal error, confirm bool) []byte {
	if refusal == nil {
		if !confirm {
			return nil
		}
		return proto.AppendClose(nil, droppedInAlarm(len(c.held.messages)))
	}
	switch cause := errorFor(refusal); {
	case c.phase == exchangingHeaders:
		return nil
	case c.phase == loggingIn && cause.Condition == proto.ConnectionForced:
		return saslOutcome(saslTemporary)
	case c.phase == loggingIn:
		return saslOutcome(saslRefused)
	case c.phase == opening:
		return proto.AppendClose(refusingOpen(), cause)
	default:
		return proto.AppendClose(nil, cause)
	}
}

// refusingOpen must come before a close. Its property tells a client not to take it for a success.
func refusingOpen() []byte {
	properties := proto.NewMap(nil, 0)
	properties.Symbol("amqp:connection-establishment-failed").Bool(true)
	open := proto.Open{ContainerID: "warren", FrameMax: handshakeFrameMax, Properties: properties.Done()}
	return open.AppendFrame(nil)
}

// AwaitGoodbye implements transport.Codec.
func (c *codec) AwaitGoodbye() (answer []byte, err error) {
	switch c.phase {
	case exchangingHeaders:
		return nil, errNoFramesAgreed
	case loggingIn:
		return nil, nil
	}
	for {
		frame, err := c.readFrame(transport.MaxFrameMax)
		if err != nil || frame.Type == proto.CloseType {
			return nil, err
		}
	}
}
