package federation

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// prepareSource gives the counts of the queue that the shovel is to read.
func (l *shovelLink) prepareSource(ctx context.Context, link links.Link) (command.Reply, error) {
	if l.queue == "" {
		return l.prepareBuffer(ctx, link)
	}
	if l.checkpoint.Buffer != "" && l.keepsBacklogs() { // the source was an exchange
		if err := l.leaveBuffer(ctx, links.Checkpoint{}); err != nil {
			return command.Reply{}, err
		}
	}
	l.unbindEarlierSource(ctx, l.checkpoint)
	found, err := l.from.do(ctx, checkQueue(l.queue))
	if !hasCode(err, amqp.NotFound) || !l.mayDeclareSource() {
		return found, err
	}
	found, err = l.from.do(ctx, declareQueue(l.queue, l.settings.Source.QueueArguments))
	if err == nil {
		l.status.advise(fmt.Sprintf("the source queue %q did not exist in vhost %q, so the shovel declared it: check the name", l.queue, l.from.uri.VHost))
	}
	return found, err
}

func (l *shovelLink) mayDeclareSource() bool {
	end := &l.settings.Source
	switch {
	case l.settings.DeleteAfter == links.QueueLength:
		return false // with a mistyped name, the shovel would delete itself as if all had moved
	case l.checkpoint.Stream.Queue == l.queue && len(end.QueueArguments) == 0:
		return false // a plain queue would take the name of the stream
	default:
		return !end.Predeclared
	}
}

// prepareBuffer gives a source exchange a durable queue.
func (l *shovelLink) prepareBuffer(ctx context.Context, link links.Link) (command.Reply, error) {
	before := l.checkpoint
	name := fmt.Sprintf("shovel: %s -> %s:%s", l.settings.Name, l.cluster().Name, link.VHost)
	if err := l.nameBuffer(ctx, link, name, l.from); err != nil {
		return command.Reply{}, err
	}
	l.queue = l.checkpoint.Buffer
	found, err := l.from.ensure(ctx, checkQueue(l.queue), declareQueue(l.queue, l.settings.Source.QueueArguments))
	if err == nil {
		err = l.bindBuffer(ctx)
	}
	switch {
	case !before.SharesSource(l.checkpoint):
	case err != nil:
		l.checkpoint.Link = before.Link // its binding has yet to be undone
	default:
		l.unbindEarlierSource(ctx, before)
	}
	return found, err
}

func (l *shovelLink) bindBuffer(ctx context.Context) error {
	_, err := l.from.do(ctx, command.BindQueue(sourceBinding(l.settings, l.queue)))
	return err
}

func (l *shovelLink) unbindEarlierSource(ctx context.Context, before links.Checkpoint) {
	if before.Buffer == "" {
		return
	}
	old, now := sourceBinding(before.Link.Shovel, before.Buffer), sourceBinding(l.settings, l.queue)
	if old.Source == now.Source && old.RoutingKey == now.RoutingKey {
		return
	}
	if _, err := l.from.do(ctx, command.UnbindQueue(old)); err != nil {
		l.status.warn(fmt.Errorf("unbind the earlier source: %w", err))
	}
}

func sourceBinding(s *links.Shovel, buffer string) command.Binding {
	return command.Binding{Source: textOf(s.Source.Exchange), Destination: buffer, RoutingKey: textOf(s.Source.Key)}
}

func (l *shovelLink) consume(ctx context.Context, prefetch int, length uint64) (source, error) {
	arguments := l.from.patient(l.settings.ConsumerArguments)
	request := streamRequest{from: l.from, queue: l.queue, length: length, prefetch: prefetch, arguments: arguments}
	stream, err := openStream(ctx, request, l.checkpoint.Stream, l.status)
	if isNotAStream(err) {
		return l.from.consume(ctx, l.queue, prefetch, arguments)
	}
	if err != nil {
		return nil, err
	}
	l.stream = stream
	l.status.setReady(0)
	if err := l.savePlace(l.stream); err != nil {
		stream.close()
		return nil, err
	}
	return stream, nil
}

// keepPlace commits the place in a stream as it moves.
func (r *runner) keepPlace(ctx context.Context, stream *streamSource) error {
	if stream == nil {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	committed := r.keepsPlaces()
	for {
		if err := sleep(ctx, placeInterval); err != nil {
			return err
		}
		save := func() error { return r.savePlace(stream) }
		if !committed && r.keepsPlaces() {
			save, committed = r.save, true // the upgrade has just finished
		}
		if err := save(); err != nil {
			return err
		}
	}
}

// keepsPlaces tells that every node can read a checkpoint with a place in it.
func (r *runner) keepsPlaces() bool { return r.cluster().MachineVersion >= links.PlacesSince }

func (r *runner) savePlace(stream *streamSource) error {
	if stream == nil {
		return nil
	}
	place := stream.currentPlace()
	if place == r.checkpoint.Stream {
		return nil
	}
	r.checkpoint.Stream = place
	return r.save()
}

// watchSource samples the backlog. It returns errFinished when a shovel that is to empty its queue has.
func (l *shovelLink) watchSource(ctx context.Context) error {
	backlog := &sampler{site: l.from, queue: l.queue, status: l.status, stream: l.stream != nil}
	if l.settings.DeleteAfter == links.QueueLength {
		return backlog.untilDrained(ctx) // others may take some of the messages that were counted
	}
	for boundAt := time.Now(); ; {
		if err := backlog.sampleIfDue(ctx); err != nil {
			return err
		}
		// The binding goes if someone deletes the exchange, and declares it again.
		if l.settings.Source.Queue == "" && time.Since(boundAt) >= idleInterval {
			if err := l.bindBuffer(ctx); err != nil {
				l.status.warn(fmt.Errorf("bind to the source exchange: %w", err))
			}
			boundAt = time.Now()
		}
		if err := sleep(ctx, busyInterval); err != nil {
			return err
		}
	}
}
