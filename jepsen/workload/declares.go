package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	raceBeat = 400 * time.Millisecond

	// opsPerQueue keeps the search for a linear order short.
	opsPerQueue = 32
)

// racingDeclares has clients on any nodes declare, delete, publish to and get from one queue at once.
func racingDeclares(e Env) (Plan, error) {
	var ops atomic.Int64
	race := e.client(func(ctx context.Context, c *connection) (err error) {
		// All clients set off on the same beat, so that their operations overlap.
		for err == nil && c.pause(ctx, time.Millisecond) {
			time.Sleep(raceBeat - c.now()%raceBeat)
			err = raceOnce(c, fmt.Sprintf("race.%d", ops.Add(1)/opsPerQueue))
		}
		return err
	})
	return Plan{
		Clients:  []func(context.Context){race, race, race, race},
		Checkers: []check.Checker{check.Linearizable},
		Counted:  history.Get, MinPerSecond: 0.2,
	}, nil
}

func raceOnce(c *connection, queue string) error {
	ch, err := c.open()
	if err != nil {
		return err
	}
	switch choice := rand.N(16); {
	case choice < 3:
		op := ch.begin(history.Declare, queue)
		var state amqp.Queue
		state, err = ch.QueueDeclare(queue, true, false, false, false, nil)
		op.Count = state.Messages
		err = ch.finish(err, op)
	case choice < 4:
		op := ch.begin(history.Delete, queue)
		_, err = ch.QueueDelete(queue, false, false, false)
		err = ch.finish(err, op)
	case choice < 11:
		err = publishOne(ch, queue)
	default:
		return getOne(ch, queue)
	}
	if err != nil {
		return err
	}
	return ch.close()
}

func publishOne(ch *channel, queue string) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	returns := ch.NotifyReturn(make(chan amqp.Return, 1))
	op, message := ch.compose()
	op.Queue = queue
	confirm, err := ch.PublishWithDeferredConfirm("", queue, true, false, message)
	if err == nil {
		err = ch.await(confirm)
	}
	op.Missing = len(returns) > 0 // a return precedes its confirm
	return ch.finish(err, op)
}

// getOne closes the channel.
func getOne(ch *channel, queue string) error {
	op := ch.begin(history.Get, queue)
	d, found, err := ch.Get(queue, false)
	op.End, op.Missing = ch.now(), hasCode(err, amqp.NotFound)
	if op.Missing {
		return ch.finish(nil, op)
	}
	if err != nil {
		return ch.finish(err, op)
	}
	if found {
		identify(&op, d)
		err = d.Ack(false)
	}
	if err == nil {
		err = ch.close()
	}
	op.Settled = found && err == nil
	_ = ch.finish(nil, op)
	return err
}
