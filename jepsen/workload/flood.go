package workload

import (
	"context"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	floodQueue    = "flood"
	floodBurst    = 1000
	floodPrefetch = 1000

	// floodBacklog keeps the disks from their alarm, which would block the other workloads.
	floodBacklog = 20_000
	floodPause   = 10 * time.Millisecond
)

// flood publishes and consumes as fast as the machine allows.
func flood(e Env) (Plan, error) {
	e.Recorder.Fold(e.Name, floodQueue)
	worker := consumer{queue: floodQueue, hurries: true}
	send, work := e.client(pour), e.client(worker.run)
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueues(ch, floodQueue) },
		Clients:  []func(context.Context){send, send, send, work, work, work},
		Finish:   e.drain(worker),
		Checkers: check.Messages(),
		Counted:  history.Publish, MinPerSecond: 200,
	}, nil
}

func pour(ctx context.Context, c *connection) error {
	p := publisher{key: floodQueue, targets: []string{floodQueue}}
	ch, send, err := p.open(c)
	for err == nil && c.pause(ctx, time.Microsecond) {
		var state amqp.Queue
		state, err = ch.QueueDeclarePassive(floodQueue, true, false, false, false, nil)
		switch {
		case err != nil:
		case state.Messages > floodBacklog:
			c.pause(ctx, floodPause)
		default:
			err = p.burst(ch.journal, send, 1+rand.N(2*floodBurst))
		}
	}
	return err
}
