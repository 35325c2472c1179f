package federation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
)

// steadyAfter is how long an attempt must last for the next to start without backoff.
const steadyAfter = 10 * time.Second

var (
	errFinished    = errors.New("nothing is left to do")
	errNewSettings = errors.New("the settings have changed")
)

// runner runs one link for as long as this node owns it.
type runner struct {
	*Service
	id     linkID
	logger *slog.Logger

	announced string // the fingerprint that the service last saw; the service's alone
	changed   signal
	ended     atomic.Bool

	lease      *lease
	status     *status
	checkpoint links.Checkpoint

	claim                uint64
	sourceTurn, destTurn int       // which URIs to try first
	hasRun               bool      // under this owner
	retiringSince        time.Time // zero while the link is wanted; restarts when its buffer is reached
	plainRelay           bool      // the upstream lacks the relay's exchange type
	rebinding            rebinding
}

func newRunner(s *Service, id linkID, fingerprint string) *runner {
	logger := s.config.Logger.With("vhost", id.vhost, "link", id.key)
	return &runner{Service: s, id: id, logger: logger, status: newStatus(command.LinkStatus{}, logger), announced: fingerprint, changed: newSignal()}
}

func (r *runner) run(service context.Context) {
	defer r.ended.Store(true)
	err := r.own(service)
	if service.Err() != nil || errors.Is(err, errFinished) {
		return
	}
	if _, exists := paged.Find(r.config.Broker, func(v command.View) (command.VHostInfo, bool) { return v.VHost(r.id.vhost) }); !exists {
		// The link's record went with the vhost, so nobody else knows of its buffer.
		r.clearWithoutRecord(service)
	} else if hasCode(err, amqp.PreconditionFailed) || errors.Is(err, links.ErrLaterCheckpoint) {
		r.logger.Warn("cannot run a link", "error", err)
		_ = sleep(service, time.Minute) // it ends either way
	}
}

// own returns when the link is gone, or is not this node's.
func (r *runner) own(ctx context.Context) (err error) {
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	r.lease, err = openLease(ctx, r.config.Broker, r.id, lose)
	if err != nil {
		return err
	}
	defer r.lease.close()
	r.claim, err = r.lease.claim()
	if err != nil {
		return err
	}
	info, _ := readLink(r.config.Broker, r.id)
	r.checkpoint, err = links.ParseCheckpoint(info.Checkpoint)
	if err != nil {
		return err
	}
	r.status = newStatus(info.Status, r.logger)
	err = together(ctx, r.keepTrying, r.keepReporting)
	if errors.Is(err, errFinished) {
		return errors.Join(err, r.lease.forget())
	}
	return errors.Join(err, r.lease.report(r.status.sample(), nil))
}

func (r *runner) keepTrying(ctx context.Context) (err error) {
	var pause backoff
	for ctx.Err() == nil {
		e := r.catalog.current().links[r.id]
		if !e.wanted() {
			e = r.catalog.fresh().links[r.id]
		}
		err = r.untilChanged(ctx, e, func(ctx context.Context) error { return r.attempt(ctx, e, &pause) })
		switch {
		case errors.Is(err, errFinished):
			return err
		case errors.Is(err, errNewSettings):
			pause, r.plainRelay = backoff{}, false
		}
		// This voids whatever the last attempt still has on its way into the log.
		r.claim, err = r.lease.claim()
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// untilChanged stops a task when the link's settings are no longer those of e.
func (r *runner) untilChanged(ctx context.Context, e entry, task func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for r.catalog.current().links[r.id].fingerprint == e.fingerprint {
			select {
			case <-r.changed:
			case <-time.After(steadyAfter): // the service misses a change that is undone at once
			case <-ctx.Done():
				return
			}
		}
		cancel(errNewSettings)
	})
	cancel(task(ctx))
	watcher.Wait()
	return context.Cause(ctx)
}

// attempt runs the link until it fails, and then waits before the next try.
func (r *runner) attempt(ctx context.Context, e entry, pause *backoff) (err error) {
	began, longestPause := time.Now(), retirePause
	if e.wanted() {
		r.hasRun, r.retiringSince, longestPause = true, time.Time{}, e.Pace().LongestPause()
		r.status.begin(e)
		if err := r.withdrawDiscard(ctx); err != nil {
			return err
		}
	}
	switch {
	case e.Federation != nil:
		err = r.federate(ctx, e.Link)
		if r.plainRelay && hasCode(err, amqp.CommandInvalid) {
			err = r.federate(ctx, e.Link) // learning that the upstream lacks the relay's type is no failure
		}
	case e.Queue != nil && e.Queue.Move.Role != "":
		err = r.migrate(ctx, e.Link)
	case e.Queue != nil:
		err = r.federateQueue(ctx, e.Link)
	case e.Shovel != nil:
		err = r.shovel(ctx, e)
	default:
		err = r.retire(ctx)
	}
	if err == nil || errors.Is(err, errFinished) || ctx.Err() != nil {
		return err
	}
	r.status.fail(err)
	r.sourceTurn++
	if time.Since(began) > steadyAfter+longestPause {
		*pause = backoff{}
	}
	return sleep(ctx, pause.next(longestPause))
}

// save commits the checkpoint. It fails if the link has another owner, so call it before deleting anything.
func (r *runner) save() error {
	if err := r.lease.report(r.status.sample(), r.checkpoint.Encode(r.cluster().MachineVersion)); err != nil {
		return fmt.Errorf("record the link's progress: %w", err)
	}
	return nil
}

// keepReporting writes the status to the log when it changes, so an idle link writes nothing.
func (r *runner) keepReporting(ctx context.Context) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			r.status.measureRate()
		case <-r.status.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := r.lease.report(r.status.sample(), nil); err != nil {
			return err
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

func (r *runner) fence(window int) command.ForwardLink {
	return command.ForwardLink{VHost: r.id.vhost, Key: r.id.key, Claim: r.claim, Window: window}
}
