package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	delayExchange = "delayed"
	delayQueue    = "delayed.due"
	delayEnd      = "delayed.end"
	longestDelay  = 5 * time.Second
)

// delayedPublish keeps messages held in an exchange at all times.
func delayedPublish(e Env) (Plan, error) {
	hold := func(op *history.Op, m *amqp.Publishing) {
		op.Wait = rand.N(longestDelay)
		m.Headers = amqp.Table{"x-delay": op.Wait.Milliseconds()}
	}
	reader := consumer{queue: delayQueue}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			return errors.Join(
				ch.ExchangeDeclare(delayExchange, "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"}),
				declareQueues(ch, delayQueue, delayEnd),
				ch.QueueBind(delayQueue, delayQueue, delayExchange, false, nil),
				ch.QueueBind(delayEnd, delayEnd, delayExchange, false, nil))
		},
		Clients: []func(context.Context){
			e.client(publisher{exchange: delayExchange, key: delayQueue, targets: []string{delayQueue}, perSecond: 12, adjust: hold}.run),
			e.client(reader.run),
		},
		Finish:   inTurn(e.outwaitDelays, e.drain(reader)),
		Checkers: check.Messages(check.Early),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}

// outwaitDelays follows a message that is due after all others. A sleep would not do,
// as the broker's clock stands still while it has no leader.
func (e Env) outwaitDelays(ctx context.Context) error {
	err := e.WithChannel(func(ch *amqp.Channel) error {
		return errors.Join(
			ch.Publish(delayExchange, delayEnd, false, false, amqp.Publishing{Headers: amqp.Table{"x-delay": longestDelay.Milliseconds()}}),
			ch.Close())
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*longestDelay)
	defer cancel()
	return lab.Retry(ctx, func() error {
		count, err := e.count(delayEnd)
		if err == nil && count == 0 {
			err = errors.New("a delayed message does not fall due")
		}
		return err
	})
}
