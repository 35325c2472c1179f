package workload

import (
	"context"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const claimPause = 600 * time.Millisecond

var exclusiveNames = []string{"exclusive.a", "exclusive.b"}

// exclusiveQueues has more clients than names, which they fight over as locks.
func exclusiveQueues(e Env) (Plan, error) {
	contend := e.client(func(ctx context.Context, c *connection) error {
		for c.pause(ctx, claimPause) {
			if err := own(ctx, c, exclusiveNames[rand.N(len(exclusiveNames))]); !hasCode(err, amqp.ResourceLocked) {
				return err // hanging up releases the queue
			}
		}
		return nil
	})
	return Plan{
		Clients:  []func(context.Context){contend, contend, contend},
		Finish:   e.reclaim,
		Checkers: []check.Checker{check.Exclusive},
		Counted:  history.Hold, MinPerSecond: 0.05,
	}, nil
}

func own(ctx context.Context, c *connection, name string) error {
	ch, err := c.open()
	if err != nil {
		return err
	}
	claim := ch.begin(history.Declare, name)
	state, err := ch.QueueDeclare(name, false, false, true, false, nil)
	if hasCode(err, amqp.ResourceLocked) {
		claim.Outcome = history.Failed
		ch.record(claim)
		return err
	}
	claim.Count = state.Messages
	if ch.finish(err, claim) != nil {
		return err
	}
	// An answer shows that the queue was still this connection's when the question left.
	hold := ch.begin(history.Hold, name)
	err = ch.Publish("", name, false, false, amqp.Publishing{Body: []byte("must go with its queue")})
	for uses := 1 + rand.N(4); err == nil && uses > 0 && c.pause(ctx, claimPause); uses-- {
		asked := c.now()
		_, err = ch.QueueDeclarePassive(name, false, false, true, false, nil)
		if err == nil {
			hold.End = asked
		}
	}
	if hold.End != 0 {
		_ = ch.finish(nil, hold)
	}
	if err == nil && rand.N(2) == 0 {
		return c.amqp.Close()
	}
	return nil
}

func (e Env) reclaim(ctx context.Context) error {
	for _, name := range exclusiveNames {
		op := history.Op{Kind: history.Reclaim, Outcome: history.OK, Start: e.now(), Queue: name}
		err := lab.Retry(ctx, func() error {
			return e.WithChannel(func(ch *amqp.Channel) error {
				_, err := ch.QueueDeclare(name, false, false, true, false, nil)
				return err
			})
		})
		if err != nil {
			op.Outcome, op.Note = history.Failed, err.Error()
		}
		e.record(op)
	}
	return nil
}
