package workload

import (
	"context"
	"math/rand/v2"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// priorities has one reader at a time, and a backlog in which the low priorities stay for long.
func priorities(e Env) (Plan, error) {
	const queue, highest = "priority", 5
	rank := func(op *history.Op, m *amqp.Publishing) {
		op.Priority = rand.N[uint8](highest + 1)
		m.Priority = op.Priority
	}
	send := e.client(publisher{key: queue, targets: []string{queue}, perSecond: 8, adjust: rank}.run)
	reader := consumer{queue: queue, backlog: 50, alone: true}
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueue(ch, queue, amqp.Table{"x-max-priority": highest}) },
		Clients:  []func(context.Context){send, send, e.client(reader.run)},
		Finish:   e.drain(reader),
		Checkers: check.Messages(check.Priorities...),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}
