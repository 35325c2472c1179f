package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// consistentHash spreads a few keys over queues of different weights.
func consistentHash(e Env) (Plan, error) {
	const exchange, keys = "hash", 40
	label := func(op *history.Op, _ *amqp.Publishing) { op.Key = strconv.Itoa(rand.N(keys)) }
	clients := []func(context.Context){e.client(publisher{exchange: exchange, targets: []string{exchange}, perSecond: 12, adjust: label}.run)}
	readers := []consumer{{queue: "hash.light", backlog: 20}, {queue: "hash.heavy", backlog: 20}}
	for _, r := range readers {
		clients = append(clients, e.client(r.run))
	}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			err := ch.ExchangeDeclare(exchange, "x-consistent-hash", true, false, false, false, nil)
			for i, r := range readers {
				err = errors.Join(err, declareQueues(ch, r.queue), ch.QueueBind(r.queue, strconv.Itoa(i+1), exchange, false, nil))
			}
			return err
		},
		Clients:  clients,
		Finish:   e.drain(readers...),
		Checkers: check.Sharded(exchange),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}
