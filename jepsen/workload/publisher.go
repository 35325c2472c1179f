package workload

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/history"
)

const burstPause = 250 * time.Millisecond

// errUnconfirmed covers a nack too, which does not promise that no queue has the message.
var errUnconfirmed = errors.New("not confirmed")

// publisher sends bursts of messages with confirms.
type publisher struct {
	exchange  string
	key       string   // for routing; without it, the operation's own key
	targets   []string // where each message must end up
	perSecond int
	adjust    func(*history.Op, *amqp.Publishing) // optional
}

func (p publisher) run(ctx context.Context, c *connection) error {
	ch, err := c.open()
	if err != nil {
		return err
	}
	err = ch.Confirm(false)
	meanBurst := max(1, p.perSecond/int(time.Second/burstPause))
	for err == nil && c.pause(ctx, burstPause) {
		err = p.burst(ch, 1+rand.N(2*meanBurst-1))
	}
	return err
}

func (p publisher) burst(ch *channel, size int) (failure error) {
	var sent []history.Op
	var confirms []*amqp.DeferredConfirmation
	for range size {
		op, message := ch.compose(p.targets...)
		if p.adjust != nil {
			p.adjust(&op, &message)
		}
		confirm, err := ch.PublishWithDeferredConfirm(p.exchange, cmp.Or(p.key, op.Key), false, false, message)
		if err != nil {
			failure = ch.finish(err, op)
			break
		}
		sent, confirms = append(sent, op), append(confirms, confirm)
	}
	for i, op := range sent {
		if err := ch.finish(ch.await(confirms[i]), op); err != nil {
			failure = err
		}
	}
	return failure
}

func (ch *channel) await(confirm *amqp.DeferredConfirmation) error {
	select {
	case <-confirm.Done():
	case <-time.After(2 * maxPatience): // the library can miss a publish that races with a close
	}
	if !confirm.Acked() {
		return errUnconfirmed
	}
	return nil
}
