package federation

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

const (
	busyInterval = 500 * time.Millisecond
	idleInterval = 5 * time.Second
)

// sampler samples the length of a source queue: often while messages move, and seldom otherwise.
type sampler struct {
	site   *site
	queue  string
	status *status
	stream bool // its length is no backlog, for reading takes nothing from it

	sampledAt time.Time
	forwarded uint64
	quiet     int // samples in a row that found nothing waiting, moving or held by others
}

func (s *sampler) sampleIfDue(ctx context.Context) error {
	if now := s.status.sample(); now.Backlog == 0 && now.Forwarded == s.forwarded && time.Since(s.sampledAt) < idleInterval {
		return nil
	}
	return s.sample(ctx)
}

func (s *sampler) keepSampling(ctx context.Context) error {
	return every(busyInterval, s.sampleIfDue)(ctx)
}

func (s *sampler) sample(ctx context.Context) error {
	reply, err := s.site.do(ctx, checkQueue(s.queue))
	if err != nil {
		return fmt.Errorf("check the source queue: %w", err)
	}
	if s.stream {
		reply = command.Reply{}
	}
	s.status.setReady(reply.Messages)
	now := s.status.sample()
	s.quiet++
	if now.Backlog > 0 || now.Forwarded != s.forwarded || reply.Consumers > 1 {
		s.quiet = 0
	}
	s.sampledAt, s.forwarded = time.Now(), now.Forwarded
	return nil
}

// untilDrained returns errFinished once the queue is empty. One sample would
// not do, for it can overtake deliveries that are on their way.
func (s *sampler) untilDrained(ctx context.Context) error {
	for s.quiet < 3 {
		if err := sleep(ctx, busyInterval); err != nil {
			return err
		}
		if err := s.sample(ctx); err != nil {
			return err
		}
	}
	return errFinished
}
