package local

import (
	"context"
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Outcome is what became of a published message.
type Outcome int

// The outcomes of a publish.
const (
	Routed     Outcome = iota // it is in every queue that it was routed to
	Unroutable                // it reached no queue
	Refused                   // a queue was full and turned it away
)

// Publish sends a mandatory message and waits for its confirm.
func (c *Client) Publish(ctx context.Context, message command.Envelope) (Outcome, error) {
	if max(len(message.Exchange), len(message.RoutingKey)) > amqp.MaxShortString {
		return 0, amqp.ChannelError(amqp.PreconditionFailed, "exchange names and routing keys are limited to %d bytes", amqp.MaxShortString)
	}
	if len(message.Properties) > MaxCommandBytes {
		return 0, amqp.ChannelError(amqp.PreconditionFailed, "properties of %d bytes are larger than the limit of %d", len(message.Properties), MaxCommandBytes)
	}
	c.openChannel()
	if !c.confirming {
		c.confirming = true
		c.commands.AddNoWait(c.channel, command.SelectConfirms{})
	}
	for len(message.Body) > command.MaxChunkBytes {
		c.commands.Stage(c.channel, message.Body[:command.MaxChunkBytes])
		message.Body = message.Body[command.MaxChunkBytes:]
		if err := c.submitIfFull(ctx); err != nil {
			return 0, err
		}
	}
	c.commands.Publish(c.channel, command.Mandatory, &message)
	if err := c.submit(ctx); err != nil {
		return 0, err
	}
	outcome := Routed
	for {
		effect, err := c.next(ctx)
		switch {
		case err != nil:
			return 0, err
		case effect.Kind == command.Return:
			outcome = Unroutable
		case effect.Kind == command.Refuse:
			return Refused, nil
		case effect.Kind == command.Confirm:
			return outcome, nil
		}
	}
}

// Delivery is a message that the client holds until it settles it or closes.
type Delivery struct {
	command.Envelope
	Tag         command.DeliveryTag
	Redelivered bool
	Remaining   uint64 // ready messages left in the queue
}

// Get takes the next message of a queue, or returns nil if it is empty.
func (c *Client) Get(ctx context.Context, queue string) (*Delivery, error) {
	if len(queue) > amqp.MaxShortString {
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "queue names are limited to %d bytes", amqp.MaxShortString)
	}
	c.openChannel()
	c.commands.Add(c.channel, command.Get{Queue: queue})
	if err := c.submit(ctx); err != nil {
		return nil, err
	}
	effect, err := c.next(ctx)
	if err != nil {
		return nil, err
	}
	if effect.Kind != command.GetOk {
		return nil, nil //nolint:nilnil // an empty queue is no error
	}
	envelope, err := command.Load(c.broker, &effect.Message, effect.Headers)
	if err != nil {
		return nil, fmt.Errorf("read a message of queue %q: %w", queue, err)
	}
	c.written = command.DeliveryTag(effect.Tag)
	c.commands.Written(c.channel, c.written)
	return &Delivery{Envelope: envelope, Tag: c.written, Redelivered: effect.Redelivered, Remaining: effect.Reply.Messages}, nil
}

// Settle acks, nacks or rejects deliveries, and waits until that has applied.
func (c *Client) Settle(ctx context.Context, settlement command.Settle) error {
	if !c.open {
		return amqp.ChannelError(amqp.PreconditionFailed, "unknown delivery tag %d", settlement.First)
	}
	c.commands.Settle(c.channel, settlement)
	// A settlement has no reply of its own, so follow it with a command that changes nothing.
	_, err := c.Do(ctx, command.Flow{Active: true})
	return err
}
