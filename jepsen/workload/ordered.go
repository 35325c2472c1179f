package workload

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// orderedQueue has several publishers, and two readers that take turns.
func orderedQueue(e Env) (Plan, error) {
	const queue = "ordered"
	send := e.client(publisher{key: queue, targets: []string{queue}, perSecond: 28}.run)
	reader := consumer{queue: queue, backlog: 100, alone: true}
	read := e.client(reader.run)
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueues(ch, queue) },
		Clients:  []func(context.Context){send, send, read, read},
		Finish:   e.drain(reader),
		Checkers: check.Messages(check.Order),
		Counted:  history.Publish, MinPerSecond: 4,
	}, nil
}
