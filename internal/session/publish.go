package session

import (
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// stageBytes of a body are gathered before they go to the log as one chunk, or earlyStageBytes after StageEarly.
const stageBytes, earlyStageBytes = 64 << 10, 4000

var drafts = sync.Pool{New: func() any { return new(draft) }}

// draft is a message between Begin and its last part. It has copies of all
// that it needs, as the reader reuses its buffer.
type draft struct {
	command.Envelope // Body is what has arrived and is not staged

	flags         command.PublishFlags
	receivedBytes uint64
	bodyBytes     uint64 // declared or received: its share of unfinishedBytes
	memoryBytes   int    // its share of assemblyBytes
}

// Publish sends a whole message, whose properties must be well formed. After
// command.SelectConfirms, a channel's messages are numbered from 1, and each is
// Confirmed or Refused. An error means that nothing was sent.
func (ch *Channel) Publish(flags command.PublishFlags, message command.Envelope) error {
	bodyBytes := uint64(len(message.Body))
	if err := checkAddress(message.Exchange, message.RoutingKey); err != nil {
		return err
	}
	if err := ch.session.checkContent(message.Properties, bodyBytes); err != nil {
		return err
	}
	if size := len(message.Properties) + len(message.Sections); size > MaxCommandBytes {
		return sectionsTooLarge(size)
	}
	ch.countPublisher()
	message.Properties = ch.withReplyAddress(message.Properties)
	ch.publish(flags, message, bodyBytes)
	return nil
}

// Begin starts a message that arrives in parts. Describe and then Append follow,
// and no other message may come between. If one of them returns an error, the
// channel or the session must end, as the error's scope says.
func (ch *Channel) Begin(flags command.PublishFlags, exchange, routingKey []byte) error {
	if err := checkAddress(exchange, routingKey); err != nil {
		return err
	}
	ch.countPublisher()
	d := ch.session.spare
	ch.session.spare = nil
	if d == nil {
		d = drafts.Get().(*draft)
	}
	d.flags = flags
	d.Exchange = append(d.Exchange[:0], exchange...)
	d.RoutingKey = append(d.RoutingKey[:0], routingKey...)
	ch.draft = d
	return nil
}

// Describe gives the message its properties, which must be well formed. A
// protocol that is told the body's size passes it, to have it refused early.
func (ch *Channel) Describe(properties []byte, bodyBytes uint64) error {
	s, d := ch.session, ch.draft
	if err := s.checkContent(properties, bodyBytes); err != nil {
		return err
	}
	d.Properties = append(d.Properties[:0], ch.withReplyAddress(properties)...)
	if bodyBytes == 0 {
		return nil
	}
	return s.countDraft(d, bodyBytes)
}

// Append adds a part of the body, and with the last one publishes the message.
func (ch *Channel) Append(part []byte, last bool) error {
	s, d := ch.session, ch.draft
	d.receivedBytes += uint64(len(part))
	if err := s.checkContent(nil, d.receivedBytes); err != nil {
		return err
	}
	if len(d.Body) > 0 && len(d.Body)+len(part) > command.MaxChunkBytes {
		ch.stage(d.Body)
		d.Body = d.Body[:0]
	}
	chunkBytes := stageBytes
	if s.stagesEarly {
		chunkBytes = earlyStageBytes
	}
	// A part that is a whole body, or a chunk by itself, is not copied here.
	if len(d.Body) > 0 || !last && len(part) < chunkBytes {
		d.Body = append(d.Body, part...)
		part = d.Body
	}
	if last {
		message := d.Envelope
		message.Body = part
		ch.publish(d.flags, message, d.receivedBytes)
		ch.dropDraft()
		return nil
	}
	if len(part) >= chunkBytes {
		ch.stage(ch.stageAllButTail(part))
		d.Body = d.Body[:0]
	}
	return s.countDraft(d, d.receivedBytes)
}

// publish sends a message whose body is what was staged, and then message.Body.
func (ch *Channel) publish(flags command.PublishFlags, message command.Envelope, bodyBytes uint64) {
	s := ch.session
	message.Body = ch.stageAllButTail(message.Body)
	s.buffer().Publish(ch.id, flags, &message)
	s.config.Meter.Published(bodyBytes)
	s.submitIfFull()
}

// stageAllButTail leaves what fits one chunk.
func (ch *Channel) stageAllButTail(body []byte) (tail []byte) {
	for len(body) > command.MaxChunkBytes {
		ch.stage(body[:command.MaxChunkBytes])
		body = body[command.MaxChunkBytes:]
	}
	return body
}

func (ch *Channel) stage(chunk []byte) {
	ch.session.buffer().Stage(ch.id, chunk)
	ch.session.submitIfFull()
}

// withReplyAddress puts the channel's private address in place of command.ReplyTo.
func (ch *Channel) withReplyAddress(encoded []byte) []byte {
	if ch.replyAddress == nil {
		return encoded
	}
	var properties amqp.Properties
	if properties.Parse(encoded) != nil || string(properties.ReplyTo) != command.ReplyTo {
		return encoded
	}
	properties.ReplyTo = ch.replyAddress
	ch.session.rewritten = properties.Append(ch.session.rewritten[:0])
	return ch.session.rewritten
}

func (ch *Channel) countPublisher() {
	if !ch.publishes {
		ch.publishes = true
		ch.session.publishers++
		ch.session.config.Meter.AddPublishers(1)
	}
}

func checkAddress(exchange, routingKey []byte) error {
	if max(len(exchange), len(routingKey)) > amqp.MaxShortString {
		return amqp.ChannelError(amqp.PreconditionFailed, "exchange names and routing keys are limited to %d bytes", amqp.MaxShortString)
	}
	return nil
}

func (s *Session) checkContent(properties []byte, bodyBytes uint64) error {
	if len(properties) > MaxCommandBytes {
		return amqp.ChannelError(amqp.PreconditionFailed, "properties of %d bytes are larger than the limit of %d", len(properties), MaxCommandBytes)
	}
	if limit := s.config.Limits.MessageBytes; bodyBytes > uint64(limit) {
		return amqp.ChannelError(amqp.PreconditionFailed, "message size %d is larger than configured max size %d", bodyBytes, limit)
	}
	return nil
}

// countDraft counts what a draft has grown by. Its buffers keep the size that they have reached.
func (s *Session) countDraft(d *draft, bodyBytes uint64) error {
	if bodyBytes > d.bodyBytes {
		s.unfinishedBytes += int64(bodyBytes - d.bodyBytes)
		d.bodyBytes = bodyBytes
	}
	if size := len(d.Properties) + len(d.Body); size > d.memoryBytes {
		s.assemblyBytes += size - d.memoryBytes
		d.memoryBytes = size
	}
	switch limits := &s.config.Limits; {
	case s.unfinishedBytes > limits.UnfinishedBytes:
		return amqp.ConnectionError(amqp.ResourceError,
			"the unfinished messages of this connection are larger than %d bytes in all", limits.UnfinishedBytes)
	case s.assemblyBytes > limits.AssemblyBytes:
		return amqp.ConnectionError(amqp.ResourceError,
			"the unfinished messages of this connection hold more than %d bytes of memory", limits.AssemblyBytes)
	}
	return nil
}

func (ch *Channel) dropDraft() {
	s, d := ch.session, ch.draft
	if d == nil {
		return
	}
	s.assemblyBytes -= d.memoryBytes
	s.unfinishedBytes -= int64(d.bodyBytes)
	d.Body, d.receivedBytes, d.bodyBytes, d.memoryBytes = d.Body[:0], 0, 0, 0
	s.releaseSpare()
	s.spare, ch.draft = d, nil
}

func (s *Session) releaseSpare() {
	if s.spare != nil {
		drafts.Put(s.spare)
		s.spare = nil
	}
}
