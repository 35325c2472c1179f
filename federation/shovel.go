package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/session"
)

// placeInterval is how often a place in a stream is committed, if it has moved.
const placeInterval = 200 * time.Millisecond

// shovel runs one until it fails, or has done its job and deleted itself.
func (r *runner) shovel(ctx context.Context, e entry) error {
	err := r.move(ctx, e)
	if errors.Is(err, links.ErrToItself) {
		r.status.fail(err)
		<-ctx.Done() // another try would only cost the messages a delivery
	}
	if !errors.Is(err, errFinished) {
		return err
	}
	if r.catalog.fresh().links[r.id].fingerprint == e.fingerprint {
		if _, err := session.Administer(ctx, r.config.Broker, command.DeleteParameter{VHost: e.VHost, Component: links.ShovelComponent, Name: e.Shovel.Name}); err != nil {
			return fmt.Errorf("delete the finished shovel: %w", err)
		}
		r.logger.Info("a shovel has finished and deleted itself")
		r.catalog.fresh() // so that the next attempt does not find it wanted
	}
	r.checkpoint.GoalSettings = ""
	return r.save()
}

// shovelLink is one spell of a shovel at its source. It outlasts connections to the destination.
type shovelLink struct {
	*runner
	settings *links.Shovel
	from     *site
	queue    string        // the source, or the buffer of a source exchange
	stream   *streamSource // nil unless the queue is a stream
}

func (r *runner) move(ctx context.Context, e entry) (err error) {
	l := &shovelLink{runner: r, settings: e.Shovel, queue: e.Shovel.Source.Queue}
	l.from, err = r.reach(ctx, e.Shovel.Source.URIs, &r.sourceTurn, "Shovel "+e.Shovel.Name)
	if err != nil {
		return err
	}
	defer l.from.close()
	r.status.setSource(l.from.uri)
	found, err := l.prepareSource(ctx, e.Link)
	if err != nil {
		return fmt.Errorf("prepare the source: %w", err)
	}
	r.status.setReady(found.Messages)
	p := &pump{status: r.status, oneAddress: l.settings.DestQueue() != "", reconnectPause: l.settings.LongestPause()}
	p.left, err = r.messagesLeft(e, found.Messages)
	if err != nil {
		return err
	}
	if p.left == 0 {
		return errFinished
	}
	p.prefetch, p.openSink = int(min(uint64(l.settings.Window()), p.left)), l.reopenDest
	out, err := l.join(ctx, p, found)
	if err != nil {
		return err
	}
	defer p.source.close()
	keepPlace := func(ctx context.Context) error { return l.keepPlace(ctx, l.stream) }
	err = together(ctx, l.watchSource, keepPlace, func(ctx context.Context) error { return p.run(ctx, out) })
	if failure := l.savePlace(l.stream); failure != nil {
		return failure
	}
	return err
}

// join gives the pump its source, once the destination is known to be there.
func (l *shovelLink) join(ctx context.Context, p *pump, found command.Reply) (_ sink, err error) {
	dest, err := l.reachDest(ctx)
	if err != nil {
		return nil, err
	}
	defer dest.close()
	out, err := l.openDest(ctx, dest)
	if err != nil {
		return nil, err
	}
	consumersBefore := l.consumersOfNamesake(ctx, dest)
	p.source, err = l.consume(ctx, p.prefetch, found.Messages)
	if err != nil {
		out.close()
		return nil, fmt.Errorf("consume: %w", err)
	}
	if consumersBefore == found.Consumers && l.consumersOfNamesake(ctx, dest) == consumersBefore+1 {
		out.close()
		p.source.close()
		return nil, links.ErrToItself
	}
	p.rewrite = l.shovelRewriter(l.settings, l.from.uri, dest.uri)
	return out, nil
}

// consumersOfNamesake is zero unless the destination has the source's cluster
// name, vhost and queue. Two clusters may share a name, so the proof that they
// are one is that the shovel's own consumer shows at the destination.
func (l *shovelLink) consumersOfNamesake(ctx context.Context, dest *site) uint64 {
	if dest.cluster != l.from.cluster || dest.uri.VHost != l.from.uri.VHost || l.settings.DestQueue() != l.queue {
		return 0
	}
	queue, _ := dest.do(ctx, checkQueue(l.queue)) // the sink tells of a destination that fails
	return queue.Consumers
}

// messagesLeft keeps a shovel's count through reconnects and changes of owner.
func (r *runner) messagesLeft(e entry, ready uint64) (left uint64, err error) {
	after, forwarded := e.Shovel.DeleteAfter, r.status.sample().Forwarded
	switch {
	case after == links.Never:
		return noLimit, nil
	case r.checkpoint.GoalSettings == e.fingerprint:
		left = r.checkpoint.Goal - min(r.checkpoint.Goal, forwarded)
	case after != links.QueueLength:
		left = uint64(after)
	}
	if after == links.QueueLength {
		left = max(left, ready) // some that were counted as forwarded may have come back
	}
	r.checkpoint.Goal, r.checkpoint.GoalSettings = forwarded+left, e.fingerprint
	return left, r.save()
}

func (l *shovelLink) reachDest(ctx context.Context) (*site, error) {
	dest, err := l.reach(ctx, l.settings.Dest.URIs, &l.destTurn, "Shovel "+l.settings.Name)
	if err == nil {
		l.status.setDest(dest.uri)
	}
	return dest, err
}

func (l *shovelLink) reopenDest(ctx context.Context) (sink, error) {
	dest, err := l.reachDest(ctx)
	if err != nil {
		return nil, err
	}
	defer dest.close()
	return l.openDest(ctx, dest)
}

func (l *shovelLink) openDest(ctx context.Context, dest *site) (_ sink, err error) {
	end := &l.settings.Dest
	switch {
	case end.Queue != "" && end.Predeclared:
		_, err = dest.do(ctx, checkQueue(end.Queue))
	case end.Queue != "":
		_, err = dest.ensure(ctx, checkQueue(end.Queue), declareQueue(end.Queue, end.QueueArguments))
	case textOf(end.Exchange) != "":
		_, err = dest.do(ctx, checkExchange(*end.Exchange))
	}
	if err != nil {
		l.destTurn++
		return nil, fmt.Errorf("prepare the destination: %w", err)
	}
	fence := l.fence(l.settings.Window())
	fence.MustRoute = !l.settings.DropUnroutable
	return dest.openSink(ctx, fence)
}

func declareQueue(name string, arguments amqp.Table) command.DeclareQueue {
	return command.DeclareQueue{Queue: command.Queue{Name: name, Durable: true, Arguments: arguments}}
}

func textOf(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}
