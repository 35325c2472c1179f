package workload

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// fanOut shares each body between queues that let go of it at very different times.
func fanOut(e Env) (Plan, error) {
	const exchange = "fan"
	queues := []string{"fan.prompt", "fan.late", "fan.later"}
	send := e.client(publisher{exchange: exchange, targets: queues, perSecond: 12}.run)
	clients := []func(context.Context){send, send}
	var readers []consumer
	for i, backlog := range []int{0, 100, 1000} {
		readers = append(readers, consumer{queue: queues[i], backlog: backlog, alone: true})
		clients = append(clients, e.client(readers[i].run))
	}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			err := errors.Join(ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil), declareQueues(ch, queues...))
			for _, queue := range queues {
				err = errors.Join(err, ch.QueueBind(queue, "", exchange, false, nil))
			}
			return err
		},
		Clients:  clients,
		Finish:   e.drain(readers...),
		Checkers: check.Messages(check.Whole, check.Order),
		Counted:  history.Publish, MinPerSecond: 2,
	}, nil
}
