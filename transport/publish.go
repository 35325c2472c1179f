package transport

import (
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// stageBytes of a body are gathered before they go to the log as one chunk.
const stageBytes = 64 << 10

var contents = sync.Pool{New: func() any { return new(content) }}

// content is a message between its basic.publish and its last frame. It has
// copies of all that it needs, as the next read overwrites the frames.
type content struct {
	command.Envelope // Body is what has arrived and is not staged

	flags        command.PublishFlags
	hasHeader    bool
	bodyBytes    uint64
	missingBytes uint64
	countedBytes int // its share of the reader's assemblyBytes
}

func (r *reader) beginPublish(ch *channel, payload []byte) error {
	var m amqp.BasicPublish
	if err := m.Decode(payload); err != nil {
		return err
	}
	if m.Immediate {
		return amqp.ConnectionError(amqp.NotImplemented, "immediate=true")
	}
	if !ch.publishes {
		ch.publishes = true
		r.stats.PublishingChannels++
	}
	c := r.spare
	if r.spare = nil; c == nil {
		c, _ = contents.Get().(*content)
	}
	c.Exchange, c.RoutingKey = append(c.Exchange[:0], m.Exchange...), append(c.RoutingKey[:0], m.RoutingKey...)
	if m.Mandatory {
		c.flags = command.Mandatory
	}
	ch.content = c
	return nil
}

func (r *reader) handleContent(ch *channel, frame amqp.Frame) error {
	switch c := ch.content; {
	case c == nil:
		return amqp.ConnectionError(amqp.UnexpectedFrame, "expected method frame, got non method frame instead")
	case !c.hasHeader && frame.Type == amqp.FrameHeader:
		return r.handleHeader(ch, frame.Payload)
	case !c.hasHeader:
		return amqp.ConnectionError(amqp.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	case frame.Type == amqp.FrameBody:
		return r.handleBody(ch, frame.Payload)
	default:
		return amqp.ConnectionError(amqp.UnexpectedFrame, "expected content body, got non content body frame instead")
	}
}

func (r *reader) handleHeader(ch *channel, payload []byte) error {
	bodyBytes, raw, err := amqp.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	var properties amqp.Properties
	if err := properties.Parse(raw); err != nil {
		return err
	}
	if len(properties.Headers) > 0 {
		if err := properties.Headers.Validate(); err != nil {
			return err
		}
	}
	if limit := r.server.config.MaxMessageBytes; bodyBytes > uint64(limit) {
		return amqp.ChannelError(amqp.PreconditionFailed, "message size %d is larger than configured max size %d", bodyBytes, limit)
	}
	c := ch.content
	if ch.replyAddress != nil && string(properties.ReplyTo) == command.ReplyTo {
		properties.ReplyTo = ch.replyAddress
		c.Properties = properties.Append(c.Properties[:0])
	} else {
		c.Properties = append(c.Properties[:0], raw...)
	}
	c.hasHeader, c.bodyBytes, c.missingBytes = true, bodyBytes, bodyBytes
	if bodyBytes == 0 {
		r.publish(ch, nil)
		return nil
	}
	r.unfinishedBytes += int64(bodyBytes)
	if limit := r.server.bounds.unfinishedBytes; r.unfinishedBytes > limit {
		return amqp.ConnectionError(amqp.ResourceError, "the unfinished messages of this connection are larger than %d bytes in all", limit)
	}
	return r.countAssembly(c)
}

func (r *reader) handleBody(ch *channel, part []byte) error {
	c := ch.content
	if uint64(len(part)) > c.missingBytes {
		return amqp.ConnectionError(amqp.FrameError, "body is longer than the %d bytes that its header declares", c.bodyBytes)
	}
	c.missingBytes -= uint64(len(part))
	if len(c.Body) > 0 && len(c.Body)+len(part) > command.MaxChunkBytes {
		r.buffer().Stage(ch.id, c.Body)
		c.Body = c.Body[:0]
		if err := r.submit(); err != nil {
			return err
		}
	}
	// A frame that is a whole body, or a chunk by itself, is not copied here.
	if len(c.Body) > 0 || c.missingBytes > 0 && len(part) < stageBytes {
		c.Body = append(c.Body, part...)
		part = c.Body
	}
	switch {
	case c.missingBytes == 0:
		r.publish(ch, part)
		return nil
	case len(part) >= stageBytes:
		r.buffer().Stage(ch.id, part)
		c.Body = c.Body[:0]
	}
	return r.countAssembly(c)
}

func (r *reader) countAssembly(c *content) error {
	size := len(c.Properties) + len(c.Body)
	if size <= c.countedBytes {
		return nil // its buffers keep the size that they have reached
	}
	r.assemblyBytes += size - c.countedBytes
	c.countedBytes = size
	if limit := r.server.bounds.assemblyBytes; r.assemblyBytes > limit {
		return amqp.ConnectionError(amqp.ResourceError, "the unfinished messages of this connection hold more than %d bytes of memory", limit)
	}
	return nil
}

func (r *reader) publish(ch *channel, tail []byte) {
	c := ch.content
	envelope := c.Envelope
	envelope.Body = tail
	r.buffer().Publish(ch.id, c.flags, &envelope)
	r.stats.MessageSizes.observe(c.bodyBytes)
	r.dropContent(ch)
}

func (r *reader) dropContent(ch *channel) {
	c := ch.content
	if c == nil {
		return
	}
	r.assemblyBytes -= c.countedBytes
	r.unfinishedBytes -= int64(c.bodyBytes)
	c.Body, c.flags, c.hasHeader, c.bodyBytes, c.countedBytes = c.Body[:0], 0, false, 0, 0
	r.releaseSpare()
	r.spare, ch.content = c, nil
}

func (r *reader) releaseSpare() {
	if r.spare != nil {
		contents.Put(r.spare)
		r.spare = nil
	}
}
