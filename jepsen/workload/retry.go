package workload

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const retryQueue = "retry"

// retries fails many messages, which then wait outside the queue's order.
func retries(e Env) (Plan, error) {
	const shortest, longest = 2 * time.Second, 3 * time.Second
	worker := consumer{queue: retryQueue, refusal: history.Requeue, refuseOneIn: 4}
	work := e.client(worker.run)
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(retryQueue, true, false, false, false, amqp.Table{
				"x-delayed-retry-type": "all", "x-delayed-retry-min": shortest.Milliseconds(), "x-delayed-retry-max": longest.Milliseconds(),
			})
			return err
		},
		Clients:  []func(context.Context){e.client(publisher{key: retryQueue, targets: []string{retryQueue}, perSecond: 12}.run), work, work},
		Finish:   inTurn(e.drain(worker), e.expectGone(retryQueue)),
		Checkers: check.Messages(check.Backoff(shortest)),
		Counted:  history.Requeue, MinPerSecond: 0.05,
	}, nil
}
