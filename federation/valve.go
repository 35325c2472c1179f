package federation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	// demandInterval is how soon a link notices that a queue has an idle consumer, or has none.
	demandInterval = 250 * time.Millisecond

	// ackPatience is how long an ack waits for the consumers to catch up, which spares a cancel.
	ackPatience = 50 * time.Millisecond

	// restDelay is how long a valve stays shut before its link may hang up.
	restDelay = 2 * time.Second
)

var errResting = errors.New("the link has nothing to do for now")

// switchable is a source whose channel can start and cancel consumers. What
// they have delivered can still be acked afterwards.
type switchable interface {
	source
	startConsumer(ctx context.Context, request command.Consume) error
	cancelConsumer(ctx context.Context, tag string) error
}

// lowPriority lets a queue's own consumers go first, and keeps a link from counting as one of them.
func lowPriority() amqp.Table { return amqp.Table{}.Append("x-priority", amqp.Int64(-1)) }

// valve is a source that consumes only while the destination has idle consumers.
type valve struct {
	switchable
	wanted func(context.Context) (bool, error)

	// ration is how many messages one consumer gives, if acks do not renew its credit.
	ration int64
	taken  atomic.Int64 // from the present consumer
	tags   consumerTags // for those with a ration

	mu      sync.Mutex // for these, and for writing to the channel
	request command.Consume
	isOpen  bool
	shutAt  time.Time
	changed signal
}

// ack decides first, since an ack brings the next messages.
func (v *valve) ack(ctx context.Context, done []*message, noneBefore bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	var failure error
	if v.isOpen {
		failure = v.adjust(ctx)
	}
	return errors.Join(v.switchable.ack(ctx, done, noneBefore), failure)
}

func (v *valve) adjust(ctx context.Context) error {
	wanted, err := v.wanted(ctx)
	for pause := time.Millisecond; v.isOpen && !wanted && err == nil && pause < ackPatience; pause *= 2 {
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		wanted, err = v.wanted(ctx)
	}
	switch {
	case err != nil:
		return err
	case wanted && (!v.isOpen || v.ration > 0 && v.taken.Load() >= v.ration):
		return v.open(ctx)
	case !wanted && v.isOpen:
		v.isOpen, v.shutAt = false, time.Now()
		v.changed.raise()
		return v.cancelConsumer(ctx, v.request.Tag)
	default:
		return nil
	}
}

// open starts a new consumer before it cancels a spent one, or a queue that deletes itself would go.
func (v *valve) open(ctx context.Context) error {
	spent, wasOpen := v.request.Tag, v.isOpen
	if v.ration > 0 {
		v.request.Tag = "draw-" + v.tags.next()
	}
	v.taken.Store(0)
	v.isOpen = true
	if err := v.startConsumer(ctx, v.request); err != nil || !wasOpen {
		return err
	}
	return v.cancelConsumer(ctx, spent)
}

// regulate follows the demand. It looks most often just after shutting, when the
// consumers are busy with what came last. If mayRest says so, it returns errResting.
func (v *valve) regulate(ctx context.Context, mayRest func() bool) error {
	// Cutting a write short would drop the connection, and the acks still to be sent with it.
	writing, cancel := withGrace(ctx, settleGrace)
	defer cancel()
	for {
		v.mu.Lock()
		err := v.adjust(writing)
		isOpen, shutFor := v.isOpen, time.Since(v.shutAt)
		v.mu.Unlock()
		pause := demandInterval
		switch {
		case err != nil:
			return err
		case isOpen:
		case shutFor > restDelay && mayRest():
			return errResting
		default:
			pause = min(shutFor/4+time.Millisecond, pause)
		}
		select {
		case <-time.After(pause):
		case <-v.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
