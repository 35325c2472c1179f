package session

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// StagePrefix comes between Begin and the first Append, with bytes that start
// the body unless End is given command.WithoutPrefix.
func (ch *Channel) StagePrefix(prefix []byte) { ch.stage(prefix) }

// End publishes a message that Begin and Append have taken, in place of Describe
// and a last Append. It is for AMQP 1.0, where only a message's end shows its form.
func (ch *Channel) End(flags command.PublishFlags, properties, sections []byte) error {
	if size := len(properties) + len(sections); size > MaxCommandBytes {
		return sectionsTooLarge(size)
	}
	d := ch.draft
	message := d.Envelope
	message.Properties, message.Sections = properties, sections
	ch.publish(flags, message, d.receivedBytes)
	ch.dropDraft()
	return nil
}

func sectionsTooLarge(size int) error {
	return amqp.ChannelError(amqp.PreconditionFailed,
		"properties and annotations take %d bytes in the forms of both AMQP versions, more than the limit of %d", size, MaxCommandBytes)
}

// SetGathered tells how much memory a protocol's own buffers hold of messages
// that it has not passed on. Unfinished includes it.
func (s *Session) SetGathered(bytes int64) { s.gatheredBytes = bytes }
