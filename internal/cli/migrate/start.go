package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/links"
)

const (
	// connectPatience lets a link that failed under earlier settings, or in a failover, try again.
	connectPatience = 8 * time.Second
	startPatience   = 2 * time.Minute
	startInterval   = 200 * time.Millisecond
)

// Start imports the plan's definitions, links the brokers, and waits until the links run.
func (m *Migration) Start(ctx context.Context, p *Plan) error {
	if len(p.Blockers) > 0 {
		return refuse("nothing was changed: %s", strings.Join(p.Blockers, " "))
	}
	if _, err := m.load(ctx, p.definitions, false); err != nil {
		return err
	}
	if err := m.enter(ctx, links.Linked, p.VHosts); err != nil {
		return err
	}
	for began := time.Now(); ; {
		all, err := m.readLinks(ctx, p.VHosts)
		if err != nil {
			return err
		}
		waiting := slices.DeleteFunc(all, func(l link) bool { return l.Status == links.Running })
		failing := slices.IndexFunc(waiting, func(l link) bool { return l.Status == links.Failing })
		switch {
		case len(waiting) == 0:
			return nil
		case failing >= 0 && time.Since(began) > connectPatience:
			l := waiting[failing]
			return fmt.Errorf("the link of the queue %v fails, and keeps trying: %s (if --from-amqp is wrong, repeat the command with another)", l.name(), l.Error)
		case time.Since(began) > startPatience:
			return fmt.Errorf(`%d links have not started in %v: see "warren migrate status"`, len(waiting), startPatience)
		}
		if err := pause(ctx, startInterval); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
