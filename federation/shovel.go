package federation

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/local"
)

// shovel runs one until it fails, or has done its job and deleted itself.
func (r *runner) shovel(ctx context.Context, e entry) error {
	if err := r.move(ctx, e); !errors.Is(err, errFinished) {
		return err
	}
	if r.catalog.fresh().links[r.id].fingerprint == e.fingerprint {
		if _, err := local.Administer(ctx, r.config.Broker, command.DeleteParameter{VHost: e.VHost, Component: links.ShovelComponent, Name: e.Shovel.Name}); err != nil {
			return fmt.Errorf("delete the finished shovel: %w", err)
		}
		r.logger.Info("a shovel has finished and deleted itself")
		r.catalog.fresh() // so that the next attempt does not find it wanted
	}
	r.memo.GoalSettings = ""
	return r.remember()
}

func (r *runner) move(ctx context.Context, e entry) error {
	s, name := e.Shovel, "Shovel "+e.Shovel.Name
	dest, err := r.reach(ctx, s.Dest.URIs, &r.destTurn, name)
	if err != nil {
		return err
	}
	defer dest.close()
	r.status.setDest(dest.uri)
	from, err := r.reach(ctx, s.Source.URIs, &r.sourceTurn, name)
	if err != nil {
		return err
	}
	defer from.close()
	r.status.setSource(from.uri)

	queue, ready, err := r.prepareSource(ctx, e.Link, from)
	if err != nil {
		return fmt.Errorf("prepare the source: %w", err)
	}
	r.status.setReady(ready)
	p := pump{status: r.status, rewrite: r.shovelRewriter(s, from.uri, dest.uri)}
	if p.left, err = r.messagesLeft(e, ready); err != nil {
		return err
	}
	if p.left == 0 {
		return errFinished
	}
	p.openSink = func(ctx context.Context) (sink, error) { return r.openDest(ctx, s, dest) }
	out, err := p.openSink(ctx)
	if err != nil {
		return err
	}
	if p.source, err = from.consume(ctx, queue, int(min(uint64(s.Window()), p.left)), s.ConsumerArguments); err != nil {
		out.close()
		return fmt.Errorf("consume: %w", err)
	}
	defer p.source.close()
	gauge := &gauge{site: from, queue: queue, status: r.status}
	watch := gauge.keepSampling
	if s.DeleteAfter == links.QueueLength {
		watch = gauge.untilDrained // others may take some of the messages that were counted
	}
	return together(ctx, watch, func(ctx context.Context) error { return p.run(ctx, out) })
}

// messagesLeft keeps a shovel's count through reconnects and changes of owner.
func (r *runner) messagesLeft(e entry, ready uint64) (left uint64, err error) {
	after, forwarded := e.Shovel.DeleteAfter, r.status.sample().Forwarded
	switch {
	case after == links.Never:
		return noLimit, nil
	case r.memo.GoalSettings == e.fingerprint:
		left = r.memo.Goal - min(r.memo.Goal, forwarded)
	case after != links.QueueLength:
		left = uint64(after)
	}
	if after == links.QueueLength {
		left = max(left, ready) // some that were counted as forwarded may have come back
	}
	r.memo.Goal, r.memo.GoalSettings = forwarded+left, e.fingerprint
	return left, r.remember()
}

func ensureQueue(ctx context.Context, at *site, end *links.End) (command.Reply, error) {
	if end.Predeclared {
		return at.do(ctx, checkQueue(end.Queue))
	}
	return at.ensure(ctx, checkQueue(end.Queue), command.DeclareQueue{Queue: command.Queue{Name: end.Queue, Durable: true, Arguments: end.QueueArguments}})
}

func (r *runner) openDest(ctx context.Context, s *links.Shovel, dest *site) (_ sink, err error) {
	fence := r.fence(s.Window())
	if s.Dest.Queue != "" {
		fence.MustRoute = true
		_, err = ensureQueue(ctx, dest, &s.Dest)
	} else if x := s.Dest.Exchange; x != nil && *x != "" {
		_, err = dest.do(ctx, checkExchange(*x))
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the destination: %w", err)
	}
	return dest.openSink(ctx, fence)
}

// prepareSource gives a source exchange a durable buffer, which holds messages while the shovel is down.
func (r *runner) prepareSource(ctx context.Context, link links.Link, from *site) (queue string, ready uint64, err error) {
	end, before := link.Shovel.Source, r.memo
	if end.Queue == "" {
		cluster := paged.Read(r.config.Broker, command.View.Cluster).Name
		if err := r.nameBuffer(link, fmt.Sprintf("shovel: %s -> %s:%s", link.Shovel.Name, cluster, link.VHost), from.uri.VHost); err != nil {
			return "", 0, err
		}
		end.Queue, end.Predeclared = r.memo.Buffer, false
	}
	reply, err := ensureQueue(ctx, from, &end)
	if err == nil && end.Exchange != nil {
		_, err = from.do(ctx, command.BindQueue(sourceBinding(link.Shovel, end.Queue)))
	}
	if err != nil {
		if before.Buffer != "" {
			r.memo.Link = before.Link // its binding has yet to be undone
		}
		return "", 0, err
	}
	if before.Buffer != "" {
		if old := sourceBinding(before.Link.Shovel, before.Buffer); end.Exchange == nil || old.Source != *end.Exchange || old.RoutingKey != textOf(end.Key) {
			if _, err := from.do(ctx, command.UnbindQueue(old)); err != nil {
				r.status.warn(fmt.Errorf("unbind the earlier source: %w", err))
			}
		}
	}
	return end.Queue, reply.Messages, nil
}

func sourceBinding(s *links.Shovel, buffer string) command.Binding {
	return command.Binding{Source: textOf(s.Source.Exchange), Destination: buffer, RoutingKey: textOf(s.Source.Key)}
}

func textOf(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}
