package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// settleGrace is how long a link that is stopping waits for its confirms.
	settleGrace = 3 * time.Second

	blockedInterval = 100 * time.Millisecond
	widestWindow    = math.MaxUint16
	noLimit         = math.MaxUint64
)

// pump moves messages from a source to a sink. It acks one only when the
// destination has taken it.
//
// It keeps the source open, and the messages in hand, whatever the destination
// does. Giving one back would count against the source's delivery limit, and so
// in the end drop it. pump_failures.go has what it does in place of that.
type pump struct {
	source   source
	openSink func(context.Context) (sink, error)
	status   *status
	left     uint64 // how many more messages to take

	// rewrite readdresses a message and changes its properties, or says to leave it out.
	rewrite func(*message, *amqp.Properties) (forward bool)

	prefetch       int           // the source's; zero if its credit cannot be renewed
	oneAddress     bool          // where one message finds no way, none does
	reconnectPause time.Duration // the longest

	// Each message that is taken and not acked is in one of these. One that is
	// tried again while it is set aside is in flight too.
	waiting  []*message // in order
	inFlight []*message
	aside    aside

	window int // bounds inFlight; it starts again at 1 after a failure

	taken, acked uint64 // counts of messages
	highestAcked uint64 // of their numbers
	renewedAt    uint64 // the number of the last message before the source's credit was renewed

	stall     error // why the destination takes nothing just now
	pause     backoff
	resumeAt  time.Time
	shown     error // in the status
	sourceEnd error // why the source has ended, if the pump goes on without it
}

// runBeside opens the first sink, and runs until the pump or one of the other tasks ends.
func (p *pump) runBeside(ctx context.Context, others ...func(context.Context) error) error {
	out, err := p.openSink(ctx)
	if err != nil {
		return err
	}
	return together(ctx, append(others, func(ctx context.Context) error { return p.run(ctx, out) })...)
}

// run takes over the first sink. It returns errFinished once nothing is left to take.
func (p *pump) run(ctx context.Context, out sink) error {
	defer p.status.giveBack()
	p.window = widestWindow
	p.status.running()
	for {
		p.status.watch(out.blocked)
		err := p.fill(ctx, out)
		p.status.watch(nil)
		out.close()
		failure, sinkFailed := errors.AsType[sinkError](err)
		if !sinkFailed || ctx.Err() != nil || isFenced(failure.cause) {
			return err
		}
		p.recoverFrom(failure.cause)
		out, err = p.reopen(ctx)
		if err != nil {
			return err
		}
	}
}

// fill runs until the sink is of no more use.
func (p *pump) fill(ctx context.Context, out sink) error {
	settling, cancel := withGrace(ctx, settleGrace)
	defer cancel()
	for ctx.Err() == nil {
		if p.left == 0 && p.held() == 0 {
			return cmp.Or(p.sourceEnd, errFinished)
		}
		wake, err := p.offer(settling, out)
		if err != nil {
			return sinkError{err}
		}
		if err := p.renewCredit(settling); err != nil {
			return err
		}
		p.report()
		var incoming <-chan *message
		if p.left > 0 {
			incoming = p.source.messages()
		}
		select {
		case m := <-incoming:
			err = p.take(settling, m)
		case <-out.answers().arrived:
			err = p.settle(settling, out)
		case <-wake:
		case <-ctx.Done():
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(p.awaitAnswers(settling, out), context.Cause(ctx))
}

// awaitAnswers lets a link that is stopping ack what it has sent.
func (p *pump) awaitAnswers(ctx context.Context, out sink) error {
	for len(p.inFlight) > 0 {
		select {
		case <-out.answers().arrived:
			if err := p.settle(ctx, out); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (p *pump) held() int {
	if p.isRetrying() {
		return len(p.waiting) + p.aside.count
	}
	return len(p.waiting) + p.aside.count + len(p.inFlight)
}

// take holds a message, and those that wait behind it. Nil is the end of the source.
func (p *pump) take(ctx context.Context, m *message) error {
	if m == nil {
		return p.outliveSource(fmt.Errorf("consume: %w", p.source.err()))
	}
	var leftOut []*message
	incoming := p.source.messages()
	for more := len(incoming); ; more-- {
		p.taken++
		m.number = p.taken
		if p.prepare(m) {
			p.waiting = append(p.waiting, m)
			p.left--
		} else {
			leftOut = append(leftOut, m)
		}
		if p.left == 0 || more == 0 {
			return p.ack(ctx, leftOut)
		}
		m = <-incoming
	}
}

func (p *pump) prepare(m *message) (forward bool) {
	if m.repeat {
		return false
	}
	var properties amqp.Properties
	if err := properties.Parse(m.Properties); err != nil {
		m.fault = fmt.Errorf("a message has properties that cannot be read: %w", err)
		return true
	}
	if !p.rewrite(m, &properties) {
		return false
	}
	m.headers = properties.Headers
	m.Properties = properties.Append(make([]byte, 0, len(m.Properties)+len(properties.Headers)+8))
	return true
}

// offer sends what may be sent now. Wake, unless it is nil, tells when more may.
func (p *pump) offer(ctx context.Context, out sink) (wake <-chan time.Time, err error) {
	if out.blocked() != nil {
		return time.After(blockedInterval), nil
	}
	if pause := time.Until(p.resumeAt); pause > 0 {
		return time.After(pause), nil
	}
	before := len(p.inFlight)
	if !p.pickRetry(out) {
		p.pickWaiting(out)
	}
	if len(p.inFlight) > before {
		err = out.send(ctx, p.inFlight[before:])
	}
	if len(p.inFlight) == 0 {
		p.stall = nil // the sink is open, and nothing waits for it
	}
	if p.aside.count > 0 && len(p.inFlight) == 0 {
		wake = time.After(time.Until(p.aside.nextRound))
	}
	return wake, err
}

func (p *pump) pickWaiting(out sink) {
	for len(p.waiting) > 0 && len(p.inFlight) < p.window {
		m := p.waiting[0]
		p.waiting[0] = nil
		p.waiting = p.waiting[1:]
		if fault := cmp.Or(m.fault, out.check(m)); fault != nil {
			p.aside.add(m, fault)
		} else if !p.aside.join(m) {
			p.inFlight = append(p.inFlight, m)
		}
	}
}

// settle acts on the sink's answers, and then on its failure, if any.
func (p *pump) settle(ctx context.Context, out sink) error {
	answers, failure := out.answers().take()
	answers = answers[:min(len(answers), len(p.inFlight))]
	var done, again []*message
	for i, answer := range answers {
		m := p.inFlight[i]
		if p.blames(answer) {
			p.aside.add(m, answer)
			p.stall = nil
			continue
		}
		again = append(again, p.aside.release(m)...)
		if answer == nil {
			done = append(done, m)
			p.window, p.stall, p.pause = min(p.window+1, widestWindow), nil, backoff{}
		} else {
			again = append(again, m)
			p.stallOn(answer)
		}
		if failure == nil && isAboutAddress(answer) {
			failure = answer // the one queue is gone, and opening a sink declares it
		}
	}
	clear(p.inFlight[:len(answers)])
	p.inFlight = p.inFlight[len(answers):]
	p.putBack(again)
	p.status.progress(len(done), p.held())
	if err := p.ack(ctx, done); err != nil || failure == nil {
		return err
	}
	return sinkError{failure}
}

func (p *pump) putBack(messages []*message) {
	if len(messages) > 0 {
		p.waiting = append(messages, p.waiting...)
		slices.SortFunc(p.waiting, func(a, b *message) int { return cmp.Compare(a.number, b.number) })
	}
}

func (p *pump) ack(ctx context.Context, done []*message) error {
	if len(done) == 0 || p.sourceEnd != nil {
		return nil
	}
	p.source.release(done)
	for _, m := range done {
		p.acked++
		p.highestAcked = max(p.highestAcked, m.number)
	}
	if err := p.source.ack(ctx, done, p.acked == p.highestAcked); err != nil {
		return fmt.Errorf("ack: %w", err)
	}
	return nil
}
