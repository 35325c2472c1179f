package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/session"
)

// A removed link stops its buffer from filling. It deletes the buffer once that
// is empty, or by an order that names the count. Until then the link may come
// back, and goes on with its backlog.

const (
	retirePause = 30 * time.Second

	// retirePatience is how long a removed link tries to reach a buffer that was
	// empty, and how long one waits for a transient exchange to be declared again.
	retirePatience = 24 * time.Hour
)

var errBacklog = errors.New("it holds messages")

// retire clears up after a link that is no longer wanted, and then returns errFinished.
func (r *runner) retire(ctx context.Context) error {
	r.rebinding = rebinding{}
	if r.retiringSince.IsZero() {
		r.retiringSince = time.Now()
	}
	if r.lostExchangeInRestart() {
		if err := r.awaitOrder(ctx, retirePatience-time.Since(r.retiringSince), 0); err != nil {
			return err
		}
	}
	// Each look at a queue restarts its x-expires, so the pauses grow without limit.
	for pause := time.Second; ; pause *= 2 {
		order := r.discardOrder()
		err := r.clearBuffer(ctx, order)
		switch {
		case err == nil:
			return errFinished
		case errors.Is(err, errBacklog):
			if err := r.awaitOrder(ctx, pause, order); err != nil {
				return err
			}
			r.retiringSince = time.Now()
		case ctx.Err() == nil && time.Since(r.retiringSince) > retirePatience && r.status.sample().Backlog <= order:
			r.abandonBuffer(err)
			return errFinished
		default:
			return fmt.Errorf("clear up after the removed link: %w", err)
		}
	}
}

// clearWithoutRecord has one try, for a link whose record has gone with its vhost.
func (r *runner) clearWithoutRecord(ctx context.Context) {
	if err := r.clearBuffer(ctx, 0); err != nil {
		r.abandonBuffer(err)
	}
}

func (r *runner) abandonBuffer(cause error) {
	r.logger.Warn("a removed link has left a queue at its source", "queue", r.checkpoint.Buffer, "error", cause)
}

// discardOrder is how many messages an operator has agreed to lose.
func (r *runner) discardOrder() uint64 {
	info, _ := readLink(r.config.Broker, r.id)
	return info.Discard
}

// withdrawDiscard keeps an order from applying to the backlog of a link that has come back.
func (r *runner) withdrawDiscard(ctx context.Context) error {
	if r.discardOrder() == 0 {
		return nil
	}
	_, err := session.Administer(ctx, r.config.Broker, command.DiscardBuffer{VHost: r.id.vhost, Key: r.id.key})
	return err
}

// awaitOrder sleeps, and wakes early for an order other than the known one.
func (r *runner) awaitOrder(ctx context.Context, span time.Duration, known uint64) error {
	for end := time.Now().Add(span); time.Now().Before(end) && r.discardOrder() == known; {
		if err := sleep(ctx, claimInterval); err != nil {
			return err
		}
	}
	return nil
}

// lostExchangeInRestart keeps the buffer filling for an exchange that nobody deleted.
func (r *runner) lostExchangeInRestart() bool {
	f := r.checkpoint.Link.Federation
	if r.hasRun || f == nil || f.Downstream.Durable {
		return false
	}
	_, exists := paged.Find(r.config.Broker, func(v command.View) (command.ExchangeInfo, bool) { return v.Exchange(r.id.vhost, f.Downstream.Name) })
	return !exists
}

// clearBuffer returns errBacklog if the buffer must stay, for it holds more than may be discarded.
func (r *runner) clearBuffer(ctx context.Context, discard uint64) error {
	if r.checkpoint.Buffer == "" || r.findSuccessor().hasBuffer {
		return nil
	}
	if !r.checkpoint.HasBufferToClear() && !r.findSuccessor().mayFollow() {
		return nil
	}
	source, err := r.reach(ctx, r.checkpoint.Link.SourceURIs(), &r.sourceTurn, "Clearing up after a link")
	if err != nil {
		return err
	}
	defer source.close()
	r.checkpoint.UpstreamCluster = source.cluster // it may have been renamed
	switch next := r.findSuccessor(); {
	case next.hasBuffer:
		return nil
	case next.unknown != nil:
		return next.unknown
	case r.checkpoint.Link.Queue != nil && discard == 0:
		if err := r.drainQueueBuffer(ctx); !errors.Is(err, errFinished) && !hasCode(err, amqp.NotFound) {
			return err
		}
	case next.follows && discard == 0:
		if err := r.drainBuffer(ctx); !errors.Is(err, errFinished) && !hasCode(err, amqp.NotFound) {
			return err
		}
	}
	if !r.checkpoint.HasBufferToClear() {
		return nil
	}
	return r.closeBuffer(ctx, source, discard)
}

// successor tells of links that have taken a removed one's place, through a change of settings.
type successor struct {
	hasBuffer bool  // one uses the same buffer
	follows   bool  // one has a new buffer, and wants the old one's backlog too
	unknown   error // one has yet to connect, and so to learn where it leads
}

func (s successor) mayFollow() bool { return s.follows || s.unknown != nil }

func (r *runner) findSuccessor() (found successor) {
	old := r.checkpoint.Link
	was := old.Names()
	for id, e := range r.catalog.fresh().links {
		if id.vhost != r.id.vhost || !e.wanted() {
			continue
		}
		is := e.Names()
		if is.Kind != was.Kind || is.Name != was.Name {
			continue
		}
		info, _ := readLink(r.config.Broker, id)
		next, _ := links.ParseCheckpoint(info.Checkpoint)
		sameSource := r.checkpoint.SharesSource(next)
		switch {
		case sameSource && next.Buffer == r.checkpoint.Buffer:
			found.hasBuffer = true
		case old.Federation == nil:
		case e.Federation.Exchange != old.Federation.Exchange:
			found.follows = found.follows || is.Upstream == was.Upstream
		case next.Letter == "" || info.Status.State == links.Starting || !links.SharesURI(next.Link.SourceURIs(), e.SourceURIs()):
			found.unknown = fmt.Errorf("the upstream %q may take over the buffer, and has yet to be reached", is.Upstream)
		case sameSource:
			found.follows = true
		}
	}
	return found
}

// stopFilling lets nothing more into the buffer.
func (r *runner) stopFilling(ctx context.Context, source *site) (err error) {
	buffer := r.checkpoint.Buffer
	if s := r.checkpoint.Link.Shovel; s != nil {
		if textOf(s.Source.Exchange) != "" {
			_, err = source.do(ctx, command.UnbindQueue(sourceBinding(s, buffer)))
		}
		return err
	}
	_, err = source.do(ctx, command.DeleteExchange{Name: relayName(buffer, "A")}, command.DeleteExchange{Name: relayName(buffer, "B")})
	return err
}

// drainBuffer forwards what the buffer holds.
func (r *runner) drainBuffer(ctx context.Context) error {
	l, err := r.connectUpstream(ctx, r.checkpoint.Link.Federation)
	if err != nil {
		return err
	}
	defer l.upstream.close()
	source, err := l.consume(ctx)
	if err != nil {
		return err
	}
	defer source.close()
	if err := r.stopFilling(ctx, l.upstream); err != nil {
		return err
	}
	return l.forward(ctx, source, l.sampler().untilDrained)
}

// countBuffer fails while the buffer has a consumer, which may be another link.
func (r *runner) countBuffer(ctx context.Context, source *site) (messages uint64, err error) {
	buffer, err := source.do(ctx, checkQueue(r.checkpoint.Buffer))
	if err != nil {
		return 0, err
	}
	if buffer.Consumers > 0 {
		return 0, fmt.Errorf("the queue %q is still in use", r.checkpoint.Buffer)
	}
	r.status.keep(buffer.Messages)
	return buffer.Messages, nil
}

func (r *runner) closeBuffer(ctx context.Context, source *site, discard uint64) error {
	_, err := r.countBuffer(ctx, source)
	if hasCode(err, amqp.NotFound) {
		return nil // its bindings and its relay went with it
	}
	if err != nil {
		return err
	}
	if err := r.stopFilling(ctx, source); err != nil {
		return err
	}
	err = r.deleteBuffer(ctx, source, discard, discard == 0)
	if !hasCode(err, amqp.NotImplemented) {
		return err
	}
	// RabbitMQ's quorum queues close the connection over a conditional delete.
	again, err := r.reach(ctx, r.checkpoint.Link.SourceURIs(), &r.sourceTurn, "Clearing up after a link")
	if err != nil {
		return err
	}
	defer again.close()
	return r.deleteBuffer(ctx, again, discard, false)
}

func (r *runner) deleteBuffer(ctx context.Context, source *site, discard uint64, ifEmpty bool) error {
	messages, err := r.countBuffer(ctx, source)
	if err != nil {
		return err
	}
	if messages > discard {
		return errBacklog
	}
	if _, err := source.do(ctx, command.DeleteQueue{Name: r.checkpoint.Buffer, IfEmpty: ifEmpty}); err != nil {
		return err
	}
	if messages > 0 {
		r.logger.Warn("discarded the backlog of a removed link, as ordered", "queue", r.checkpoint.Buffer, "messages", messages)
	}
	return nil
}
