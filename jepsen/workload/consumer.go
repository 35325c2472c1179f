package workload

import (
	"context"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/history"
)

const (
	prefetch      = 60
	stintPause    = time.Second
	maxStint      = 1000
	stintIdle     = time.Second
	meanAckGroup  = 25
	ackGroupPause = 100 * time.Millisecond
)

// consumer reads a queue in stints, each on a channel of its own, whose
// close-ok proves that the stint's acks are committed.
type consumer struct {
	queue   string
	backlog int  // messages that it leaves in the queue
	alone   bool // consume exclusively, which keeps the order across stints

	// It answers one in refuseOneIn messages with the refusal, if that is set: a Requeue or a Reject.
	refusal     history.Kind
	refuseOneIn int

	// moveTo, if set, gets a successor of each message, in the transaction that acks it.
	moveTo string
}

func (r consumer) run(ctx context.Context, c *connection) error {
	for c.pause(ctx, stintPause) {
		if _, err := r.stint(c, func() bool { return c.pause(ctx, ackGroupPause) }); err != nil {
			return err
		}
	}
	return nil
}

// stint takes what is over the backlog, calling rest between groups of acks. It
// reports an empty queue only if no other consumer could be holding messages.
func (r consumer) stint(c *connection, rest func() bool) (empty bool, err error) {
	ch, err := c.open()
	if err != nil {
		return false, err
	}
	state, err := ch.QueueDeclarePassive(r.queue, true, false, false, false, nil)
	if err != nil {
		return false, err
	}
	var acks []history.Op
	if quota := min(state.Messages-r.backlog, maxStint); quota > 0 {
		acks, err = r.consume(ch, quota, rest)
	}
	if err == nil {
		err = ch.close()
	}
	return state.Messages == 0 && state.Consumers == 0, ch.finish(err, acks...)
}

// consume returns the acks and refusals that await their proof.
func (r consumer) consume(ch *channel, quota int, rest func() bool) (acks []history.Op, err error) {
	err = ch.Qos(prefetch, 0, false)
	if err == nil && r.moveTo != "" {
		err = ch.Tx()
	}
	if err != nil {
		return nil, err
	}
	asked := ch.begin(history.Deliver, r.queue)
	deliveries, err := ch.Consume(r.queue, "", false, r.alone, false, false, nil)
	for more := true; err == nil && more; more = more && quota > 0 && rest() {
		var group []held
		size := min(quota, 1+rand.N(2*meanAckGroup))
		group, err = ch.receive(deliveries, asked, size)
		quota, more = quota-size, len(group) == size
		switch {
		case err != nil || len(group) == 0:
		case r.moveTo != "":
			err = ch.move(group, r.queue, r.moveTo)
		default:
			acks, err = r.settle(ch, group, acks)
		}
	}
	return acks, err
}

// held is a delivery that is not yet settled.
type held struct {
	tag     uint64
	message history.Message
}

func (ch *channel) receive(deliveries <-chan amqp.Delivery, asked history.Op, size int) (group []held, err error) {
	for len(group) < size {
		select {
		case d, open := <-deliveries:
			if !open {
				return group, amqp.ErrClosed
			}
			ch.progress()
			identify(&asked, d)
			_ = ch.finish(nil, asked)
			group = append(group, held{d.DeliveryTag, asked.Message})
		case <-time.After(stintIdle):
			return group, nil
		}
	}
	return group, nil
}

// settle acks a group one by one, or with a single frame.
func (r consumer) settle(ch *channel, group []held, acks []history.Op) (_ []history.Op, err error) {
	together := rand.N(2) == 0
	for i, h := range group {
		last := i == len(group)-1
		answer := ch.begin(history.Ack, r.queue)
		answer.Message = h.message
		switch {
		case r.refusal != "" && !last && rand.N(r.refuseOneIn) == 0:
			answer.Kind = r.refusal
			err = ch.Nack(h.tag, false, r.refusal == history.Requeue)
		case last || !together:
			err = ch.Ack(h.tag, together)
		}
		acks = append(acks, answer)
		if err != nil {
			break
		}
	}
	return acks, err
}
