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
	txInbox  = "tx.inbox"
	txOutbox = "tx.outbox"

	transactionPause = 400 * time.Millisecond
	rollbackOneIn    = 6
)

// transactions publishes to two queues at once, and moves messages from one to the other.
func transactions(e Env) (Plan, error) {
	mover, reader := consumer{queue: txInbox, backlog: 20, moveTo: txOutbox}, consumer{queue: txOutbox}
	send, move := e.client(transact), e.client(mover.run)
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueues(ch, txInbox, txOutbox) },
		Clients:  []func(context.Context){send, send, move, move, e.client(reader.run)},
		Finish:   e.drain(mover, reader),
		Checkers: check.Messages(check.Whole, check.Moved(txInbox)),
		Counted:  history.Publish, MinPerSecond: 1.5,
	}, nil
}

func transact(ctx context.Context, c *connection) error {
	ch, err := c.open()
	if err != nil {
		return err
	}
	for err = ch.Tx(); err == nil && c.pause(ctx, transactionPause); {
		var ops []history.Op
		for i := range 2 + rand.N(5) {
			ops = append(ops, ch.stage([]string{txInbox, txOutbox}[i%2]))
			if rand.N(10) == 0 {
				c.pause(ctx, transactionPause) // so that faults and snapshots find open transactions
			}
		}
		err = ch.conclude(ops, rand.N(rollbackOneIn) == 0)
	}
	return err
}

// stage publishes in a transaction. A write that fails breaks the connection, and so the commit.
func (ch *channel) stage(queue string) history.Op {
	op, message := ch.compose(queue)
	if ch.Publish("", queue, false, false, message) != nil {
		ch.hangUp()
	}
	return op
}

// move acks deliveries and publishes a successor of each, in one transaction.
func (ch *channel) move(group []held, from, to string) error {
	var ops []history.Op
	for _, h := range group {
		successor, ack := ch.stage(to), ch.begin(history.Ack, from)
		successor.Source, ack.Message = h.message, h.message
		ops = append(ops, successor, ack)
		if ch.Ack(h.tag, false) != nil {
			ch.hangUp()
		}
	}
	return ch.conclude(ops, rand.N(rollbackOneIn) == 0)
}

// conclude ends a transaction whose first operation is a publish.
func (ch *channel) conclude(ops []history.Op, rollBack bool) error {
	for i := range ops {
		ops[i].Commit = ops[0].Message
	}
	if !rollBack {
		return ch.finish(ch.TxCommit(), ops...)
	}
	// Whatever becomes of the rollback, no commit follows unless it succeeds.
	for _, op := range ops {
		op.Outcome = history.Failed
		ch.record(op)
	}
	return ch.TxRollback()
}
