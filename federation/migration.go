package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// The links of a migration need nothing of RabbitMQ but AMQP, so Warren runs both
// directions. They connect only while they have messages to move.

const (
	// originalExchange is the header in which RabbitMQ's own queue links keep it.
	originalExchange = "x-original-exchange"

	// quietInterval is how often a link that has nothing to do counts the queue at RabbitMQ.
	quietInterval = 15 * time.Second

	// returnDelay is how long a queue's consumers must be missing or behind before its
	// messages go back. By then the link that fetches has stopped counting as a consumer there.
	returnDelay = 2 * time.Second

	// A node empties so many queues at once. One that takes longer than its turn lets the next start.
	drainsAtOnce = 16
	drainTurn    = 10 * time.Second
)

// migrationLink is one spell of a migration's link.
type migrationLink struct {
	queueLink
	here *site
}

func (r *runner) migrate(ctx context.Context, link links.Link) (err error) {
	q := link.Queue
	l := &migrationLink{queueLink: queueLink{runner: r, settings: q}}
	uri := q.URIs[r.sourceTurn%len(q.URIs)]
	r.status.setSource(uri)
	l.remote, err = r.shared.join(ctx, uri, links.MigrationConnection)
	if err != nil {
		return fmt.Errorf("connect to %s: %w", uri.Shown, err)
	}
	defer l.remote.close()
	l.here, err = r.enter(ctx, links.URI{VHost: link.VHost})
	if err != nil {
		return err
	}
	defer l.here.close()
	if q.Move.Role == links.Mirror {
		return l.mirror(ctx)
	}
	return together(ctx, l.keepUsed, func(ctx context.Context) error {
		for {
			if err := l.moveSome(ctx); !errors.Is(err, errResting) {
				return err
			}
		}
	})
}

// moveSome waits for work, and returns errResting once that is done.
func (l *migrationLink) moveSome(ctx context.Context) error {
	switch move := l.settings.Move; {
	case move.Stream:
		return l.copyStream(ctx)
	case move.Phase == links.Finishing:
		return l.drain(ctx, l.remote, l.countRemote, l.fetching)
	case move.Phase == links.Undoing:
		return l.drain(ctx, l.here, l.countHere, l.returning)
	case move.Role == links.Fetch:
		return l.fetchOnDemand(ctx)
	default:
		return l.returnOnDemand(ctx)
	}
}

// keepUsed stops x-expires from deleting the queue here, and its bindings, while its clients are still at RabbitMQ.
func (l *migrationLink) keepUsed(ctx context.Context) error {
	expires := l.settings.Move.ExpiresMillis
	for expires > 0 {
		if _, err := l.here.do(ctx, checkQueue(l.settings.Local.Name)); err != nil {
			return err
		}
		if err := sleep(ctx, max(time.Duration(expires/4)*time.Millisecond, demandInterval)); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// lookAtRemote tells of a queue that RabbitMQ lacks, or keeps for one connection, as not Existed.
func (l *migrationLink) lookAtRemote(ctx context.Context) (command.Reply, error) {
	found, err := l.remote.do(ctx, checkQueue(l.settings.Remote))
	if hasCode(err, amqp.NotFound, amqp.ResourceLocked) {
		return command.Reply{}, nil
	}
	if err != nil {
		return found, fmt.Errorf("check the queue at RabbitMQ: %w", err)
	}
	found.Existed = true
	return found, nil
}

func (l *migrationLink) countRemote(ctx context.Context) (uint64, error) {
	found, err := l.lookAtRemote(ctx)
	return found.Messages, err
}

func (l *migrationLink) countHere(context.Context) (uint64, error) {
	return uint64(l.demand().Ready), nil
}

// fetching is the pump towards Warren. A message that has been to RabbitMQ and back gets its exchange again.
func (l *migrationLink) fetching(from source) *pump {
	return l.pumpHere(from, func(m *message, p *amqp.Properties) bool {
		if strings.HasPrefix(string(m.Exchange), links.MigrationPrefix) {
			name := textIn(p.Headers, originalExchange)
			m.Exchange, p.Headers = []byte(name[:min(len(name), amqp.MaxShortString)]), p.Headers.Without(originalExchange)
		}
		return true
	})
}

// returning is the pump towards RabbitMQ. A publish to the message's own exchange
// would reach other queues too, so it goes through a fanout that leads to this one alone.
func (l *migrationLink) returning(from source) *pump {
	fanout := links.MigrationPrefix + links.Link{Key: l.id.key}.Digest()
	rewrite := func(m *message, p *amqp.Properties) bool {
		_, copied := p.Headers.Get("CC")
		if len(m.Exchange) > 0 || string(m.RoutingKey) != l.settings.Remote || copied {
			p.Flags |= amqp.HasHeaders
			p.Headers = p.Headers.Without(originalExchange).Append(originalExchange, amqp.String(string(m.Exchange)))
			m.Exchange = []byte(fanout)
		}
		return true
	}
	return l.newPump(from, rewrite, func(ctx context.Context) (sink, error) {
		if _, err := l.ensureRemote(ctx); err != nil {
			return nil, err
		}
		_, err := l.remote.do(ctx,
			command.DeclareExchange{Exchange: command.Exchange{Name: fanout, Type: "fanout", Durable: true, AutoDelete: true}},
			command.BindQueue{Source: fanout, Destination: l.settings.Remote})
		if err != nil {
			return nil, fmt.Errorf("prepare the way back: %w", err)
		}
		return l.remote.openSink(ctx, command.ForwardLink{MustRoute: true})
	})
}

func (l *migrationLink) fetchOnDemand(ctx context.Context) error {
	var found command.Reply
	var foundAt time.Time
	for {
		wanted, _ := l.wantsMore(ctx)
		if age := time.Since(foundAt); age > quietInterval || wanted && (found.Existed || age > restDelay) {
			var err error
			found, err = l.lookAtRemote(ctx)
			if err != nil {
				return err
			}
			foundAt = time.Now()
			l.status.setReady(found.Messages)
			l.status.running()
		}
		if wanted && found.Existed {
			backlog := &sampler{site: l.remote, queue: l.settings.Remote, status: l.status}
			return l.whileWanted(ctx, l.remote, l.wantsMore, l.fetching, backlog.keepSampling)
		}
		if err := sleep(ctx, demandInterval); err != nil {
			return err
		}
	}
}

// returnOnDemand serves consumers at RabbitMQ from publishers that have moved.
func (l *migrationLink) returnOnDemand(ctx context.Context) error {
	servedAt := time.Now() // when the consumers here last kept up
	wanted := func(ctx context.Context) (bool, error) {
		if d := l.demand(); d.HasConsumers && (d.Idle || d.Ready == 0) {
			servedAt = time.Now()
		}
		if time.Since(servedAt) < returnDelay {
			return false, nil
		}
		found, err := l.lookAtRemote(ctx)
		return found.Consumers > 0 && found.Messages == 0, err
	}
	for {
		d := l.demand()
		l.status.setReady(0) // what waits here need not go anywhere
		l.status.running()
		if d.HasConsumers && d.Ready == 0 {
			servedAt = time.Now()
		}
		if d.Ready > 0 {
			yes, err := wanted(ctx)
			if err != nil {
				return err
			}
			if yes {
				return l.whileWanted(ctx, l.here, wanted, l.returning)
			}
		}
		if err := sleep(ctx, demandInterval); err != nil {
			return err
		}
	}
}

// whileWanted pumps from the queue at one site until the other's consumers have had no use for more for a while.
func (l *migrationLink) whileWanted(ctx context.Context, from *site, wanted func(context.Context) (bool, error), pumpOf func(source) *pump, others ...func(context.Context) error) error {
	request := command.Consume{Queue: l.settings.Remote, Tag: "warren-migration", Arguments: lowPriority()}
	v, err := from.openValve(ctx, request, l.settings.Window(), wanted)
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	defer v.close()
	// Giving messages back would count against their delivery limit.
	regulate := func(ctx context.Context) error { return v.regulate(ctx, l.status.holdsNone) }
	return pumpOf(v).runBeside(ctx, append(others, regulate)...)
}

// drain empties the queue at one site into the other's, once it has any messages.
func (l *migrationLink) drain(ctx context.Context, from *site, count func(context.Context) (uint64, error), pumpOf func(source) *pump) error {
	for {
		ready, err := count(ctx)
		if err != nil {
			return err
		}
		l.status.setReady(ready)
		l.status.running()
		if ready > 0 {
			break
		}
		if err := sleep(ctx, busyInterval); err != nil {
			return err
		}
	}
	select {
	case l.drains <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	endTurn := sync.OnceFunc(func() { <-l.drains })
	defer endTurn()
	defer time.AfterFunc(drainTurn, endTurn).Stop()

	room, err := l.room(ctx)
	if err != nil || room == 0 {
		return cmp.Or(err, errResting)
	}
	prefetch := int(min(uint64(l.settings.Window()), room))
	source, err := l.takeAll(ctx, from, prefetch)
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	defer source.close()
	p := pumpOf(source)
	p.prefetch, p.left = prefetch, room
	backlog := &sampler{site: from, queue: l.settings.Remote, status: l.status}
	if err := p.runBeside(ctx, backlog.untilDrained); !errors.Is(err, errFinished) {
		return err
	}
	return errResting
}

func (l *migrationLink) takeAll(ctx context.Context, from *site, prefetch int) (source, error) {
	if l.settings.Local.AutoDelete {
		return from.getFrom(ctx, l.settings.Remote, prefetch)
	}
	return from.consume(ctx, l.settings.Remote, prefetch, from.patient(nil))
}

// room is how many messages a drain may move. Warren itself makes a link wait when a queue is full.
func (l *migrationLink) room(ctx context.Context) (uint64, error) {
	if l.settings.Move.Role != links.Return {
		return noLimit, nil
	}
	ready, err := l.countRemote(ctx)
	if err != nil {
		return 0, err
	}
	here, _ := l.localQueue()
	room, err := l.settings.Move.Bound.Room(int64(ready), here.Depth)
	return uint64(room), err
}
