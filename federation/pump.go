package federation

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// settleGrace is how long a link that is stopping waits for its confirms.
	settleGrace = 3 * time.Second

	longestRefusalPause = time.Second
	obstacleInterval    = 100 * time.Millisecond
	noLimit             = math.MaxUint64
)

var errNacked = amqp.ChannelError(amqp.ResourceError, "the destination refused a message: a queue may be full")

// pump moves messages from a source to a sink, and acks each after its confirm.
//
// It holds a refused message and offers it again. Giving it back would count
// against the source queue's delivery limit, and so in the end drop it.
type pump struct {
	source   source
	openSink func(context.Context) (sink, error)
	status   *status
	left     uint64 // how many more messages to take

	// rewrite readdresses a message and changes its properties, or says to leave it out.
	rewrite func(*message, *amqp.Properties) (forward bool)

	held     []*message // taken and not acked, in order
	offered  int        // how many of those the present sink is past
	inFlight []*message // sent and not answered
	window   int        // bounds inFlight; it starts again at 1 after a refusal
	stalled  bool
	pause    backoff
}

// run takes over the first sink. It returns errFinished once nothing is left to take.
func (p *pump) run(ctx context.Context, out sink) error {
	defer p.status.giveBack()
	p.window = math.MaxUint16
	p.status.running()
	for {
		p.status.watch(out.obstacle)
		err := p.fill(ctx, out)
		p.status.watch(nil)
		out.close()
		refusal, refused := err.(refusedError) //nolint:errorlint // fill does not wrap it
		if !refused {
			return err
		}
		p.status.fail(refusal)
		p.offered, p.inFlight, p.window, p.stalled = 0, nil, 1, true
		if err := p.pause.wait(ctx, longestRefusalPause); err != nil {
			return err
		}
		if out, err = p.openSink(ctx); err != nil {
			return err
		}
	}
}

// refusedError is a sink's failure that leaves the source in good order.
type refusedError struct{ error }

func sinkError(err error) error {
	if err = fmt.Errorf("publish: %w", err); isRefusal(err) && !hasCode(err, amqp.ResourceLocked) {
		return refusedError{err}
	}
	return err
}

// fill runs until the sink is of no more use.
func (p *pump) fill(ctx context.Context, out sink) error {
	settling, cancel := withGrace(ctx, settleGrace)
	defer cancel()
	stop := ctx.Done()
	var ending error // once set, only answers are awaited
	for ending == nil || len(p.inFlight) > 0 {
		var incoming <-chan *message
		var retry <-chan time.Time
		if ending == nil {
			if p.left == 0 && len(p.held) == 0 {
				return errFinished
			}
			if out.obstacle() != nil {
				retry = time.After(obstacleInterval)
			} else if err := p.offer(settling, out); err != nil {
				return sinkError(err)
			}
			if p.left > 0 {
				incoming = p.source.messages()
			}
		}
		var err error
		select {
		case m := <-incoming:
			if err = p.take(m); err == nil {
				err = p.ack(settling)
			}
		case <-out.answers().arrived:
			var nacked bool
			if nacked, err = p.settle(settling, out); nacked && ending == nil {
				ending = sinkError(errNacked)
			}
		case <-retry:
		case <-stop:
			stop, ending = nil, context.Cause(ctx)
		case <-settling.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return ending
}

// take holds a message, and those that wait behind it. Nil is the end of the source.
func (p *pump) take(m *message) error {
	incoming := p.source.messages()
	for waiting := len(incoming); ; waiting-- {
		if m == nil {
			return fmt.Errorf("consume: %w", p.source.err())
		}
		var properties amqp.Properties
		if err := properties.Parse(m.Properties); err != nil {
			return fmt.Errorf("consume: %w", err)
		}
		if err := properties.Headers.Validate(); err != nil {
			return fmt.Errorf("consume: %w", err)
		}
		m.done = !p.rewrite(m, &properties)
		m.Properties = properties.Append(make([]byte, 0, len(m.Properties)+len(properties.Headers)+8))
		p.held = append(p.held, m)
		if p.left--; p.left == 0 || waiting == 0 {
			return nil
		}
		m = <-incoming
	}
}

func (p *pump) offer(ctx context.Context, out sink) error {
	before := len(p.inFlight)
	for ; p.offered < len(p.held) && len(p.inFlight) < p.window; p.offered++ {
		if m := p.held[p.offered]; !m.done {
			p.inFlight = append(p.inFlight, m)
		}
	}
	if len(p.inFlight) == before {
		return nil
	}
	return out.send(ctx, p.inFlight[before:])
}

func (p *pump) settle(ctx context.Context, out sink) (nacked bool, err error) {
	answers, failure := out.answers().take()
	answers = answers[:min(len(answers), len(p.inFlight))]
	taken := 0
	for i, answer := range answers {
		if p.inFlight[i].done = answer; answer {
			taken++
		}
	}
	clear(p.inFlight[:len(answers)])
	p.inFlight, p.window = p.inFlight[len(answers):], min(p.window+taken, math.MaxUint16)
	p.status.progress(taken, len(p.held))
	if taken > 0 && p.stalled {
		p.stalled, p.pause = false, backoff{}
		p.status.running()
	}
	if err = p.ack(ctx); err == nil && failure != nil {
		err = sinkError(failure)
	}
	return taken < len(answers), err
}

// ack lets go of the messages before the first that is not done.
func (p *pump) ack(ctx context.Context) error {
	var count, bytes int
	var tag uint64
	for ; count < len(p.held) && p.held[count].done; count++ {
		tag, bytes = p.held[count].tag, bytes+p.held[count].sizeBytes
	}
	clear(p.held[:count])
	p.held, p.offered = p.held[count:], max(p.offered-count, 0)
	p.status.progress(0, len(p.held))
	if count == 0 {
		return nil
	}
	if err := p.source.ackThrough(ctx, tag, bytes); err != nil {
		return fmt.Errorf("ack: %w", err)
	}
	return nil
}
