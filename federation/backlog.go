package federation

import (
	"context"
	"fmt"
	"time"
)

const (
	busyInterval = 500 * time.Millisecond
	idleInterval = 5 * time.Second
)

// gauge samples the length of a source queue: often while messages move, and seldom otherwise.
type gauge struct {
	site   *site
	queue  string
	status *status

	sampledAt time.Time
	forwarded uint64
	quiet     int // samples in a row that found nothing waiting, moving or held by others
}

func (g *gauge) sampleIfDue(ctx context.Context) error {
	if now := g.status.sample(); now.Backlog == 0 && now.Forwarded == g.forwarded && time.Since(g.sampledAt) < idleInterval {
		return nil
	}
	return g.sample(ctx)
}

func (g *gauge) sample(ctx context.Context) error {
	reply, err := g.site.do(ctx, checkQueue(g.queue))
	if err != nil {
		return fmt.Errorf("check the source queue: %w", err)
	}
	g.status.setReady(reply.Messages)
	now := g.status.sample()
	if g.quiet++; now.Backlog > 0 || now.Forwarded != g.forwarded || reply.Consumers > 1 {
		g.quiet = 0
	}
	g.sampledAt, g.forwarded = time.Now(), now.Forwarded
	return nil
}

func (g *gauge) keepSampling(ctx context.Context) error {
	for {
		if err := g.sampleIfDue(ctx); err != nil {
			return err
		}
		if err := sleep(ctx, busyInterval); err != nil {
			return err
		}
	}
}

// untilDrained returns errFinished once the queue is empty. One sample would
// not do, for it can overtake deliveries that are on their way.
func (g *gauge) untilDrained(ctx context.Context) error {
	for g.quiet < 3 {
		if err := sleep(ctx, busyInterval); err != nil {
			return err
		}
		if err := g.sample(ctx); err != nil {
			return err
		}
	}
	return errFinished
}
