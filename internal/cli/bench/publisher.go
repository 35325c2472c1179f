package bench

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	writeBytes = 128 << 10
	answered   = time.Duration(-1)
)

// sender is a publisher's connection, in either protocol.
type sender interface {
	appendMessage(frames []byte, s stamp) []byte
	Write(frames []byte) error
	whenIdle(func() error)

	// nextConfirm numbers messages from 1. All before the sequence oldest are answered.
	nextConfirm(oldest uint64) (ack amqp.BasicAck, nacked bool, err error)
	BeginClose() error
}

// publisher writes on one goroutine and reads confirms on another.
type publisher struct {
	*run
	id   int
	conn sender

	// window has the send times of the messages from oldest up to next. That
	// part is the reader's, and the rest the writer's.
	window       []time.Duration
	oldest, next atomic.Uint64
	room         chan struct{}
}

// quota is this publisher's share of the messages.
func (p *publisher) quota() uint64 {
	if p.config.Messages == 0 {
		return math.MaxUint64
	}
	return (uint64(p.config.Messages) + uint64(p.config.Publishers-1-p.id)) / uint64(p.config.Publishers)
}

// due is when a message should be sent. Publishers take turns, so that the load is even.
func (p *publisher) due(sequence uint64) time.Duration {
	if p.config.Rate == 0 {
		return 0
	}
	turn := float64(sequence)*float64(p.config.Publishers) + float64(p.id)
	return p.publishingSince + time.Duration(turn/float64(p.config.Rate)*float64(time.Second))
}

// publish sends until ctx ends or the quota is reached.
func (p *publisher) publish(ctx context.Context) error {
	var frames []byte
	var woke time.Duration
	timer := time.NewTimer(0)
	defer timer.Stop()
	for next, quota := uint64(0), p.quota(); next < quota && ctx.Err() == nil; {
		first, now := next, p.now()
		limit := min(quota, p.oldest.Load()+uint64(len(p.window)))
		frames = frames[:0]
		for ; next < limit && len(frames) < writeBytes && p.due(next) <= now; next++ {
			s := stamp{p.id, next, now}
			if p.config.Rate > 0 {
				// A message that the broker held up counts from when it was due, or a
				// stall would hide in the percentiles. Our own oversleeping does not count.
				s.sent = max(p.due(next), woke)
			}
			p.window[next%uint64(len(p.window))] = s.sent
			frames = p.conn.appendMessage(frames, s)
		}
		switch {
		case next > first:
			p.ledger.publishing(p.id, next-first)
			p.next.Store(next)
			if err := p.conn.Write(frames); err != nil {
				return err
			}
		case next == limit:
			select {
			case <-p.room:
			case <-ctx.Done():
			}
		default:
			timer.Reset(p.due(next) - now)
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
			woke = p.now()
		}
	}
	return nil
}

func (p *publisher) readConfirms() error {
	var answers []answer
	oldest, size := uint64(0), uint64(len(p.window))
	p.conn.whenIdle(func() error {
		if len(answers) == 0 {
			return nil
		}
		p.ledger.answered(answers, p.now())
		answers = answers[:0]
		p.oldest.Store(oldest)
		select {
		case p.room <- struct{}{}:
		default:
		}
		return nil
	})
	for {
		confirm, nacked, err := p.conn.nextConfirm(oldest)
		if err != nil {
			return err
		}
		next, tag := p.next.Load(), confirm.DeliveryTag
		if tag == 0 || tag > next {
			return fmt.Errorf("the broker confirmed message %d of %d", tag, next)
		}
		first := oldest
		if !confirm.Multiple {
			first = max(oldest, tag-1)
		}
		for sequence := first; sequence < tag; sequence++ {
			if sent := &p.window[sequence%size]; *sent != answered {
				answers = append(answers, answer{stamp{p.id, sequence, *sent}, nacked})
				*sent = answered
			}
		}
		for oldest < next && p.window[oldest%size] == answered {
			oldest++
		}
	}
}
