package amqp091

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// content is how far a message has come, between its basic.publish and its last frame.
type content struct {
	next         amqp.FrameType // zero between messages
	bodyBytes    uint64
	missingBytes uint64
}

func (ch *channel) receiving() bool { return ch.content.next != 0 }

func (ch *channel) beginPublish(payload []byte) error {
	var m amqp.BasicPublish
	if err := m.Decode(payload); err != nil {
		return err
	}
	if m.Immediate {
		return amqp.ConnectionError(amqp.NotImplemented, "immediate=true")
	}
	var flags command.PublishFlags
	if m.Mandatory {
		flags = command.Mandatory
	}
	ch.content = content{next: amqp.FrameHeader}
	return ch.Begin(flags, m.Exchange, m.RoutingKey)
}

func (ch *channel) handleContent(frame amqp.Frame) error {
	switch next := ch.content.next; {
	case next == 0:
		return amqp.ConnectionError(amqp.UnexpectedFrame, "expected method frame, got non method frame instead")
	case next == amqp.FrameHeader && frame.Type == next:
		return ch.handleHeader(frame.Payload)
	case next == amqp.FrameHeader:
		return amqp.ConnectionError(amqp.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	case frame.Type == next:
		return ch.handleBody(frame.Payload)
	default:
		return amqp.ConnectionError(amqp.UnexpectedFrame, "expected content body, got non content body frame instead")
	}
}

func (ch *channel) handleHeader(payload []byte) error {
	bodyBytes, encoded, err := amqp.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	var properties amqp.Properties
	if err := properties.Parse(encoded); err != nil {
		return err
	}
	if len(properties.Headers) > 0 {
		if err := properties.Headers.Validate(); err != nil {
			return err
		}
	}
	if err := ch.Describe(encoded, bodyBytes); err != nil {
		return err
	}
	ch.content = content{next: amqp.FrameBody, bodyBytes: bodyBytes, missingBytes: bodyBytes}
	if bodyBytes == 0 {
		return ch.handleBody(nil) // no frame comes for it
	}
	return nil
}

func (ch *channel) handleBody(part []byte) error {
	if uint64(len(part)) > ch.content.missingBytes {
		return amqp.ConnectionError(amqp.FrameError, "body is longer than the %d bytes that its header declares", ch.content.bodyBytes)
	}
	ch.content.missingBytes -= uint64(len(part))
	last := ch.content.missingBytes == 0
	if err := ch.Append(part, last); err != nil {
		return err
	}
	if last {
		ch.content = content{}
	}
	return nil
}
