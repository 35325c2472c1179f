package session

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// StageMessage stores a whole message without publishing it, for the channel's
// next command to take. An error means that nothing was sent.
func (ch *Channel) StageMessage(message command.Envelope) error {
	if err := ch.session.checkContent(message.Properties, uint64(len(message.Body))); err != nil {
		return err
	}
	stored := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(nil, message.Exchange), message.RoutingKey), message.Properties)
	stored = append(stored, message.Body...)
	if len(stored) > command.MaxChunkBytes {
		return amqp.ChannelError(amqp.PreconditionFailed,
			"a message to be published later may have %d bytes with its properties, not %d", command.MaxChunkBytes, len(stored))
	}
	ch.stage(stored)
	return nil
}
