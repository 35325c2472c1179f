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

var (
	errUnconfirmed = errors.New("not confirmed")
	errRefused     = errors.New("refused")
)

// publisher sends bursts of messages with confirms.
type publisher struct {
	exchange  string
	key       string   // for routing; without it, the operation's own key
	targets   []string // where each message must end up
	perSecond int
	adjust    func(*history.Op, *amqp.Publishing) // optional
}

// sender sends one message in some protocol. The confirms are awaited in the order of the messages.
type sender func(op history.Op, message amqp.Publishing) (await func() error, err error)

func (p publisher) keyOf(op history.Op) string { return cmp.Or(p.key, op.Key) }

// run speaks AMQP 0-9-1.
func (p publisher) run(ctx context.Context, c *connection) error {
	ch, send, err := p.open(c)
	if err != nil {
		return err
	}
	return p.keepSending(ctx, ch.journal, send)
}

func (p publisher) open(c *connection) (*channel, sender, error) {
	ch, err := c.open()
	if err != nil {
		return nil, nil, err
	}
	send := func(op history.Op, message amqp.Publishing) (func() error, error) {
		confirm, err := ch.PublishWithDeferredConfirm(p.exchange, p.keyOf(op), false, false, message)
		return func() error { return ch.await(confirm) }, err
	}
	return ch, send, ch.Confirm(false)
}

func (p publisher) keepSending(ctx context.Context, j *journal, send sender) (err error) {
	meanBurst := max(1, p.perSecond/int(time.Second/burstPause))
	for err == nil && j.pause(ctx, burstPause) {
		err = p.burst(j, send, 1+rand.N(2*meanBurst-1))
	}
	return err
}

func (p publisher) burst(j *journal, send sender, size int) (failure error) {
	sent, awaits := make([]history.Op, 0, size), make([]func() error, 0, size)
	for range size {
		op, message := j.compose(p.targets...)
		if p.adjust != nil {
			p.adjust(&op, &message)
		}
		await, err := send(op, message)
		if err != nil {
			failure = j.finish(err, op)
			break
		}
		sent, awaits = append(sent, op), append(awaits, await)
	}
	for i, op := range sent {
		err := j.finish(awaits[i](), op)
		if err != nil && !errors.Is(err, errRefused) {
			failure = err
		}
	}
	return failure
}

func (ch *channel) await(confirm *amqp.DeferredConfirmation) error {
	select {
	case <-confirm.Done():
	case <-time.After(2 * maxPatience): // the library can miss a publish that races with a close
		return errUnconfirmed
	}
	switch {
	case confirm.Acked():
		return nil
	case ch.IsClosed(): // the library then nacks by itself
		return errUnconfirmed
	default:
		return errRefused
	}
}
