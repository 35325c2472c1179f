package workload

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// workQueue has competing consumers behind a backlog, which outlives many log segments.
func workQueue(e Env) (Plan, error) {
	const queue = "work"
	send := e.client(publisher{key: queue, targets: []string{queue}, perSecond: 40}.run)
	worker := consumer{queue: queue, backlog: 1500, refusal: history.Requeue, refuseOneIn: 50}
	work := e.client(worker.run)
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueues(ch, queue) },
		Clients:  []func(context.Context){send, send, send, work, work, work},
		Finish:   e.drain(worker),
		Checkers: check.Messages(),
		Counted:  history.Publish, MinPerSecond: 10,
	}, nil
}
