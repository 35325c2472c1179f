package workload

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	deadSource   = "dead.source"
	deadExchange = "dead"
	deadTarget   = "dead.target"
)

// waitingDeadLetters lets messages expire towards a queue that is often unbound, and sometimes full.
func waitingDeadLetters(e Env) (Plan, error) {
	const lifeMillis, limit = 300, 40
	reader := consumer{queue: deadTarget, alone: true}
	bind := func(context.Context) error { return e.WithChannel(bindDeadTarget) }
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			return errors.Join(ch.ExchangeDeclare(deadExchange, amqp.ExchangeFanout, true, false, false, false, nil),
				declareQueue(ch, deadSource, amqp.Table{"x-message-ttl": lifeMillis, "x-dead-letter-exchange": deadExchange}),
				declareQueue(ch, deadTarget, refusingAt(limit)))
		},
		Clients: []func(context.Context){
			e.client(publisher{key: deadSource, targets: []string{deadTarget}, perSecond: 12}.run),
			e.client(reader.run), e.operator(e.mendOrBreakRoute),
		},
		Finish:   inTurn(bind, e.liftLimit(deadTarget), e.drainAfter(e.expectGone(deadSource), reader)),
		Checkers: check.Messages(check.Order, check.Traffic(history.Waiting, 1)),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}

func bindDeadTarget(ch *amqp.Channel) error {
	return ch.QueueBind(deadTarget, "", deadExchange, false, nil)
}

// mendOrBreakRoute binds the target if dead letters wait, and unbinds it if none do.
func (e Env) mendOrBreakRoute(ctx context.Context) error {
	start := e.now()
	state, err := e.queueState(ctx, deadSource)
	if err != nil {
		return err
	}
	if state.DeadLetters == 0 {
		return e.WithChannel(func(ch *amqp.Channel) error { return ch.QueueUnbind(deadTarget, "", deadExchange, nil) })
	}
	e.record(history.Op{Kind: history.Waiting, Outcome: history.OK, Start: start, Queue: deadSource, Count: state.DeadLetters})
	return e.WithChannel(bindDeadTarget)
}
