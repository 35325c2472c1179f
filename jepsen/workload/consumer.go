package workload

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/history"
)

const (
	prefetch        = 60
	stintPause      = time.Second
	maxStint        = 1000
	maxHurriedStint = 5000
	stintIdle       = time.Second
	meanAckGroup    = 25
	ackGroupPause   = 100 * time.Millisecond
)

// consumer reads a queue in stints, each on a channel of its own, whose
// close-ok proves that the stint's acks are committed.
type consumer struct {
	queue   string
	backlog int  // messages that it leaves in the queue
	alone   bool // consume exclusively, which keeps the order across stints

	pause   time.Duration // between stints, if not stintPause
	waits   bool          // consume even if the queue is empty, as a linked queue needs
	hurries bool          // take as much as there is, without a rest

	// It answers one in refuseOneIn messages with the refusal, if that is set: a Requeue or a Reject.
	refusal     history.Kind
	refuseOneIn int

	// moveTo, if set, gets a successor of each message, in the transaction that acks it.
	moveTo string
}

func (r consumer) run(ctx context.Context, c *connection) error {
	betweenStints, betweenGroups := cmp.Or(r.pause, stintPause), ackGroupPause
	if r.hurries {
		betweenStints, betweenGroups = floodPause, time.Microsecond
	}
	for c.pause(ctx, betweenStints) {
		if _, err := r.stint(c, func() bool { return c.pause(ctx, betweenGroups) }); err != nil {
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
	measure := ch.begin(history.Measure, r.queue)
	state, err := ch.QueueDeclarePassive(r.queue, true, false, false, false, nil)
	measure.Count = state.Messages
	if ch.finish(err, measure) != nil {
		return false, err
	}
	var acks []history.Op
	if quota := r.quota(state.Messages); quota > 0 {
		acks, err = r.consume(ch, quota, rest)
	}
	if err == nil {
		err = ch.close()
	}
	return state.Messages == 0 && state.Consumers == 0, ch.finish(err, acks...)
}

func (r consumer) quota(ready int) int {
	switch {
	case r.hurries:
		return min(ready, maxHurriedStint)
	case r.waits:
		return max(ready, 1+rand.N(maxSharedStint))
	default:
		return min(ready-r.backlog, maxStint)
	}
}

// subscription is a consumer's side of any protocol.
type subscription struct {
	deliveries <-chan amqp.Delivery

	// answer sends an Ack, a Requeue or a Reject. Only a cumulative subscription is asked to ack multiple deliveries.
	answer     func(tag uint64, kind history.Kind, multiple bool) error
	cumulative bool

	// commit ends the subscription, and returns nil only if all of its answers are committed.
	commit func() error

	// move, if set, is what becomes of each group in place of answers.
	move func([]held) error
}

// consume speaks AMQP 0-9-1. It returns the acks and refusals that await their proof.
func (r consumer) consume(ch *channel, quota int, rest func() bool) (acks []history.Op, err error) {
	from, window := subscription{answer: ch.answer, cumulative: true}, prefetch
	if r.hurries {
		window = floodPrefetch
	}
	err = ch.Qos(window, 0, false)
	if err == nil && r.moveTo != "" {
		from.move = func(group []held) error { return ch.move(group, r.queue, r.moveTo) }
		err = ch.Tx()
	}
	if err != nil {
		return nil, err
	}
	asked := ch.begin(history.Deliver, r.queue)
	from.deliveries, err = ch.Consume(r.queue, "", false, r.alone, false, false, nil)
	if err != nil {
		return nil, err
	}
	return r.work(ch.journal, from, asked, quota, rest)
}

func (ch *channel) answer(tag uint64, kind history.Kind, multiple bool) error {
	if kind == history.Ack {
		return ch.Ack(tag, multiple)
	}
	return ch.Nack(tag, false, kind == history.Requeue)
}

// work takes up to quota messages in groups, and returns the answers that await their proof.
func (r consumer) work(j *journal, from subscription, asked history.Op, quota int, rest func() bool) (acks []history.Op, err error) {
	for more := true; err == nil && more; more = more && quota > 0 && rest() {
		var group []held
		size := min(quota, 1+rand.N(2*meanAckGroup))
		group, err = j.receive(from.deliveries, asked, size)
		quota, more = quota-size, len(group) == size
		switch {
		case err != nil || len(group) == 0:
		case from.move != nil:
			err = from.move(group)
		default:
			acks, err = r.settle(j, from, group, acks)
		}
	}
	return acks, err
}

// held is a delivery that is not yet settled.
type held struct {
	tag     uint64
	message history.Message
}

func (j *journal) receive(deliveries <-chan amqp.Delivery, asked history.Op, size int) (group []held, err error) {
	for len(group) < size {
		select {
		case d, open := <-deliveries:
			if !open {
				return group, amqp.ErrClosed
			}
			j.progress()
			identify(&asked, d)
			_ = j.finish(nil, asked)
			group = append(group, held{d.DeliveryTag, asked.Message})
		case <-time.After(stintIdle):
			return group, nil
		}
	}
	return group, nil
}

// settle acks a group one by one, or with a single frame.
func (r consumer) settle(j *journal, from subscription, group []held, acks []history.Op) (_ []history.Op, err error) {
	together := from.cumulative && (r.hurries || rand.N(2) == 0)
	for i, h := range group {
		last := i == len(group)-1
		answer := j.begin(history.Ack, r.queue)
		answer.Message = h.message
		switch {
		case r.refusal != "" && !last && rand.N(r.refuseOneIn) == 0:
			answer.Kind = r.refusal
			err = from.answer(h.tag, r.refusal, false)
		case last || !together:
			err = from.answer(h.tag, history.Ack, together)
		}
		acks = append(acks, answer)
		if err != nil {
			break
		}
	}
	return acks, err
}
