package workload

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errNotEmpty = errors.New("it still has messages or consumers")

// drain empties the consumers' queues. It ends on two passes that find all of them empty,
// so a publish that commits late is seen in all of its queues or in none.
func (e Env) drain(consumers ...consumer) func(context.Context) error {
	return func(ctx context.Context) error {
		return e.visit(func(c *connection) error {
			for quietPasses := 0; quietPasses < 2; quietPasses++ {
				for _, r := range consumers {
					r.backlog, r.refusal, r.waits = 0, "", false
					empty, err := r.stint(c, func() bool { return true })
					if err == nil && !empty {
						quietPasses = -1
						if !e.Pace.pause(ctx, ackGroupPause) {
							err = errNotEmpty
						}
					}
					if err != nil {
						return fmt.Errorf("drain %s: %w", r.queue, err)
					}
				}
			}
			return nil
		})
	}
}

// drainAfter is drain for a queue that something else feeds, and may be waiting to feed. It goes on until sourceIsEmpty.
func (e Env) drainAfter(sourceIsEmpty func(context.Context) error, r consumer) func(context.Context) error {
	return inTurn(e.drain(r), sourceIsEmpty, e.drain(r))
}

func (e Env) count(queue string) (ready int, err error) {
	err = e.WithChannel(func(ch *amqp.Channel) error {
		state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		ready = state.Messages
		return err
	})
	return ready, err
}

// expectEmpty fails if a queue that no client reads has messages.
func (e Env) expectEmpty(queue string) func(context.Context) error {
	return func(context.Context) error {
		count, err := e.count(queue)
		if err == nil && count > 0 {
			err = fmt.Errorf("%s keeps %d messages", queue, count)
		}
		return err
	}
}

// inTurn runs steps until one fails.
func inTurn(steps ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
