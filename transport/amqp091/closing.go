package amqp091

import (
	"errors"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// fault is a refusal, with the method that caused it, if one did.
type fault struct {
	cause  *amqp.Error
	method amqp.MethodID
}

func (f *fault) Error() string { return f.cause.Error() }
func (f *fault) Unwrap() error { return f.cause }

// closeFor reports a refusal. The closes of a channel and a connection have the same fields.
func closeFor(refusal error) amqp.ConnectionClose {
	var method amqp.MethodID
	if f, ok := errors.AsType[*fault](refusal); ok {
		method = f.method
	}
	if f, ok := errors.AsType[*session.Failure](refusal); ok {
		method = causingMethods[f.Op]
	}
	cause, _ := errors.AsType[*amqp.Error](refusal)
	return amqp.ConnectionClose{ReplyCode: cause.Code, ReplyText: cause.ReplyText(), ClassID: method.Class(), MethodID: method.Method()}
}

// Goodbye implements transport.Codec.
func (c *codec) Goodbye(refusal error, confirm bool) (frames []byte) {
	if refusal != nil {
		closing := closeFor(refusal)
		frames = closing.AppendFrame(frames, 0)
	}
	if confirm {
		frames = new(amqp.ConnectionCloseOK).AppendFrame(frames, 0)
	}
	return frames
}

// AwaitGoodbye implements transport.Codec. A close of the client's that crosses ours gets its answer.
func (c *codec) AwaitGoodbye() (answer []byte, err error) {
	for {
		frame, err := c.readFrame(transport.MaxFrameMax)
		if err != nil {
			return nil, err
		}
		if frame.Type != amqp.FrameMethod || frame.Channel != 0 {
			continue
		}
		if id := amqp.PeekMethodID(frame.Payload); id == amqp.ConnectionCloseID || id == amqp.ConnectionCloseOKID {
			return c.Goodbye(nil, id == amqp.ConnectionCloseID), nil
		}
	}
}
