package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	retirePause = 30 * time.Second

	// retirePatience is how long a removed link tries to reach its buffer, and
	// how long one waits for a transient exchange to be declared again.
	retirePatience = 24 * time.Hour
)

// retire clears up after a link that is no longer wanted, and then returns errFinished.
func (r *runner) retire(ctx context.Context) error {
	if r.retiringSince.IsZero() {
		r.retiringSince = time.Now()
	}
	if r.lostExchangeInRestart() {
		if err := sleep(ctx, retirePatience-time.Since(r.retiringSince)); err != nil {
			return err
		}
	}
	if err := r.clearBuffer(ctx); err != nil {
		if ctx.Err() != nil || time.Since(r.retiringSince) < retirePatience {
			return fmt.Errorf("clear up after the removed link: %w", err)
		}
		r.abandonBuffer(err)
	}
	return errFinished
}

func (r *runner) abandonBuffer(cause error) {
	r.logger.Warn("a removed link has left a queue at its source", "queue", r.memo.Buffer, "error", cause)
}

// lostExchangeInRestart guards the backlog of an exchange that nobody deleted.
func (r *runner) lostExchangeInRestart() bool {
	f := r.memo.Link.Federation
	if r.hasRun || f == nil || f.Downstream.Durable {
		return false
	}
	_, exists := paged.Find(r.config.Broker, func(v command.View) (command.ExchangeInfo, bool) { return v.Exchange(r.id.vhost, f.Downstream.Name) })
	return !exists
}

// clearBuffer spares the backlog of a link that has only given way to another, through a change of settings.
func (r *runner) clearBuffer(ctx context.Context) error {
	old, superseded := r.memo.Link.Federation, false
	var undecided error
	for id, e := range r.catalog.fresh().links {
		next := e.Federation
		if old == nil || next == nil || id.vhost != r.id.vhost || next.Downstream.Name != old.Downstream.Name {
			continue
		}
		if next.Exchange != old.Exchange {
			superseded = superseded || next.Name == old.Name
			continue
		}
		// Only once it has connected is it known whether the other link leads to the same cluster.
		info, _ := readLink(r.config.Broker, id)
		switch other, _ := parseMemo(info.Memo); {
		case other.Letter == "" || !sharesURI(other.sourceURIs(), next.URIs):
			undecided = fmt.Errorf("the upstream %q may take over the buffer, and has yet to be reached", next.Name)
		case !r.memo.sharesUpstream(other):
		case other.Buffer == r.memo.Buffer:
			return nil // the buffer is now the other link's
		default:
			superseded = true
		}
	}
	if undecided != nil {
		return undecided
	}
	if superseded {
		if err := r.drainBuffer(ctx); !errors.Is(err, errFinished) && !hasCode(err, amqp.NotFound) {
			return err
		}
	}
	return r.deleteBuffer(ctx, superseded)
}

func (r *runner) deleteRelays(ctx context.Context, upstream *site) error {
	_, err := upstream.do(ctx, command.DeleteExchange{Name: relayName(r.memo.Buffer, "A")}, command.DeleteExchange{Name: relayName(r.memo.Buffer, "B")})
	return err
}

// drainBuffer forwards what the buffer holds, and lets nothing more into it.
func (r *runner) drainBuffer(ctx context.Context) error {
	l, err := r.connectUpstream(ctx, r.memo.Link.Federation)
	if err != nil {
		return err
	}
	defer l.upstream.close()
	source, err := l.consume(ctx)
	if err != nil {
		return err
	}
	defer source.close()
	if err := r.deleteRelays(ctx, l.upstream); err != nil {
		return err
	}
	return l.forward(ctx, source, l.gauge().untilDrained)
}

func (r *runner) deleteBuffer(ctx context.Context, ifEmpty bool) error {
	f := r.memo.Link.Federation
	if r.memo.Buffer == "" || f != nil && f.CleanupMode == "never" {
		return nil
	}
	source, err := r.reach(ctx, r.memo.sourceURIs(), &r.sourceTurn, "Clearing up after a link")
	if err != nil {
		return err
	}
	defer source.close()
	// RabbitMQ's quorum queues refuse a conditional delete.
	switch buffer, err := source.do(ctx, checkQueue(r.memo.Buffer)); {
	case hasCode(err, amqp.NotFound):
		return nil // its relay went with it
	case err != nil:
		return err
	case buffer.Consumers > 0 || ifEmpty && buffer.Messages > 0:
		return fmt.Errorf("the queue %q is still in use", r.memo.Buffer)
	}
	if _, err := source.do(ctx, command.DeleteQueue{Name: r.memo.Buffer}); err != nil || f == nil {
		return err
	}
	return r.deleteRelays(ctx, source)
}
