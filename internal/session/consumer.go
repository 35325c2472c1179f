package session

import (
	"context"
	"errors"

	"github.com/warren-broker/warren/internal/command"
)

// ErrCancelled means that a Consumer has lost its queue.
var ErrCancelled = errors.New("the consumer was cancelled")

// Consumer is a session that consumes from one queue. One goroutine may Run it
// while another calls Batch. Close it once both have stopped.
type Consumer struct {
	inProcess
	channel *Channel
}

// OpenConsumer returns once the consumer has started. A refusal is an *amqp.Error.
func OpenConsumer(ctx context.Context, broker command.Broker, vhost string, who Principal, prefetch uint16, consume command.Consume) (*Consumer, error) {
	c := &Consumer{inProcess: newInProcess(broker, nil)}
	if err := c.session.Attach(); err != nil {
		return nil, err
	}
	err := c.open(ctx, vhost, who)
	if err == nil {
		err = c.start(ctx, prefetch, consume)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// start pauses the channel until the answer is in, so that no delivery comes with it.
func (c *Consumer) start(ctx context.Context, prefetch uint16, consume command.Consume) error {
	defer c.during(ctx)()
	c.channel = c.session.OpenChannel(1, nil)
	c.session.add(c.channel.id, command.Flow{Active: false}, true)
	c.session.add(c.channel.id, command.Qos{Prefetch: prefetch}, true)
	if err := c.channel.Request(consume, false); err != nil {
		return err
	}
	if err := c.flush(); err != nil {
		return err
	}
	started := false
	err := c.pump(func(e *Event) error {
		started = started || e.Kind == Answered && e.Reply.Op == command.OpConsume
		return endOfConsumer(e)
	}, func() bool { return started })
	if err != nil {
		return err
	}
	c.session.add(c.channel.id, command.Flow{Active: true}, true)
	return c.flush()
}

// Run hands each message to handle, until that fails, ctx ends or the cluster
// ends the consumer. It returns the reason.
func (c *Consumer) Run(ctx context.Context, handle func(Delivery) error) error {
	defer c.during(ctx)()
	return c.pump(func(e *Event) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if e.Kind != Delivered {
			return endOfConsumer(e)
		}
		delivery, err := loadDelivery(e)
		if err != nil {
			return err
		}
		return handle(delivery)
	}, func() bool { return false })
}

func endOfConsumer(e *Event) error {
	switch e.Kind {
	case Cancelled:
		return ErrCancelled
	case Failed:
		return refusalOf(e.Channel)
	default:
		return nil
	}
}

// Batch sends all that fill gives to the channel, and does not wait for it to
// apply. Fill may call Settle, and Request with noWait.
func (c *Consumer) Batch(ctx context.Context, fill func(*Channel) error) error {
	return c.batch(ctx, c.channel, fill)
}
