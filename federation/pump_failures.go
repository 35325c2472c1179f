package federation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

// A destination fails in one of two ways. If it is full, missing or out of
// reach, the pump stalls: it waits, and then offers the oldest message again.
// If it refuses one message, the pump sets that aside and goes on with the rest.

const (
	longestRefusalPause = time.Second

	// maxAsideBeyondPrefetch is up to where a pump asks for more than its prefetch
	// count, so that what it has set aside does not stop the rest.
	maxAsideBeyondPrefetch = 1000

	// riskyDeliveries is half of the delivery limit that RabbitMQ 4 gives a quorum queue.
	riskyDeliveries = 10
)

var errNacked = amqp.ChannelError(amqp.ResourceError, "the destination refused a message: a queue may be full")

// sinkError is a failure that leaves the source in good order.
type sinkError struct{ cause error }

func (e sinkError) Error() string { return "publish: " + e.cause.Error() }

// isFenced tells that the link has another owner.
func isFenced(err error) bool { return hasCode(err, amqp.ResourceLocked) }

// isAboutAddress tells a refusal that every message with the same address would meet.
func isAboutAddress(err error) bool {
	return isRefusal(err) && hasCode(err, amqp.NoRoute, amqp.NotFound, amqp.AccessRefused)
}

// blames tells whether a failure is a message's, and would not hit the others.
func (p *pump) blames(failure error) bool {
	if isAboutAddress(failure) {
		return !p.oneAddress
	}
	return hasCode(failure, amqp.PreconditionFailed, amqp.ContentTooLarge, amqp.FrameError, amqp.SyntaxError)
}

func (p *pump) stallOn(cause error) {
	p.stall, p.window = sinkError{cause}, 1
	longest := p.reconnectPause
	if isRefusal(cause) {
		longest = longestRefusalPause
	}
	// The nacks of one window count as one failure.
	if now := time.Now(); !now.Before(p.resumeAt) {
		p.resumeAt = now.Add(p.pause.next(longest))
	}
}

func (p *pump) foundNoQueue() bool {
	stall, isStalled := errors.AsType[sinkError](p.stall)
	return isStalled && hasCode(stall.cause, amqp.NotFound)
}

// recoverFrom takes back what a failed sink has not answered. A broker does not
// say which publish it closes a channel over, so they go again one by one.
func (p *pump) recoverFrom(failure error) {
	switch {
	case !p.blames(failure) || len(p.inFlight) == 0:
		p.stallOn(failure)
	case len(p.inFlight) == 1:
		p.aside.add(p.inFlight[0], failure)
		p.stall = nil
	}
	if !p.isRetrying() {
		p.putBack(p.inFlight)
	}
	p.inFlight, p.window = nil, 1
}

// reopen tries until the destination is back.
func (p *pump) reopen(ctx context.Context) (sink, error) {
	for {
		p.report()
		if err := sleep(ctx, time.Until(p.resumeAt)); err != nil {
			return nil, err
		}
		out, err := p.openSink(ctx)
		if err == nil || ctx.Err() != nil || isFenced(err) {
			return out, err
		}
		p.stallOn(err)
		p.putBack(p.aside.releaseAddresses()) // the destination was missing for all, and they keep their order
	}
}

func (p *pump) isRetrying() bool { return len(p.inFlight) == 1 && p.inFlight[0].group != nil }

// pickRetry tells whether it is the turn of messages that are set aside. Each
// goes alone, so that a channel which closes over it takes no other along.
func (p *pump) pickRetry(out sink) bool {
	for p.aside.hasDue(p.reconnectPause) {
		if len(p.inFlight) > 0 {
			return true
		}
		if m := p.aside.nextDue(); m.fault == nil && out.check(m) == nil {
			p.inFlight = append(p.inFlight, m)
		}
	}
	return p.isRetrying()
}

// renewCredit acts when messages that are set aside take up the whole prefetch count.
func (p *pump) renewCredit(ctx context.Context) error {
	if p.prefetch == 0 || p.left == 0 || p.aside.count < p.prefetch || p.aside.count >= maxAsideBeyondPrefetch {
		return nil
	}
	stuck := p.aside.after(p.renewedAt)
	if len(stuck) < p.prefetch {
		return nil
	}
	p.renewedAt = p.taken
	if err := p.source.renewCredit(ctx, stuck); err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	return nil
}

// outliveSource is for a source that has ended. RabbitMQ ends one whose acks are
// overdue, and each new consumer would cost the messages a delivery. So the
// pump goes on with a copy of one that is at risk, and ends once that has passed.
func (p *pump) outliveSource(cause error) error {
	if !hasCode(cause, amqp.PreconditionFailed) {
		return cause
	}
	p.aside.keep(func(m *message) bool {
		deliveries, _ := m.header("x-delivery-count").Int()
		return deliveries >= riskyDeliveries || slices.Contains(p.inFlight, m)
	})
	if p.stall == nil || len(p.inFlight) > 0 {
		p.waiting = nil
	}
	p.waiting = p.waiting[:min(len(p.waiting), 1)]
	p.left, p.sourceEnd = 0, cause
	return nil
}

// report shows a stall, or else the oldest message that is set aside.
func (p *pump) report() {
	p.status.progress(0, p.held())
	trouble := p.stall
	if trouble == nil {
		trouble = p.aside.oldestCause()
	}
	switch {
	case errors.Is(trouble, p.shown):
	case trouble == nil:
		p.status.running()
	case p.stall != nil:
		p.status.fail(trouble)
	default:
		p.status.fail(fmt.Errorf("messages are held at the source: %w", trouble))
	}
	p.shown = trouble
}
