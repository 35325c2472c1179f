package federation

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/session"
)

// queueLink is one connected spell of a link between two queues.
type queueLink struct {
	*runner
	settings *links.QueueLink
	remote   *site
}

func (r *runner) connectQueue(ctx context.Context, q *links.QueueLink) (*queueLink, error) {
	remote, err := r.reach(ctx, q.URIs, &r.sourceTurn, fmt.Sprintf("Federation link (upstream: %s, policy: %s)", q.Upstream, q.Policy))
	if err != nil {
		return nil, err
	}
	r.status.setSource(remote.uri)
	return &queueLink{runner: r, settings: q, remote: remote}, nil
}

// federateQueue pulls from the upstream's queue while this one has idle consumers.
func (r *runner) federateQueue(ctx context.Context, link links.Link) error {
	l, err := r.connectQueue(ctx, link.Queue)
	if err != nil {
		return err
	}
	defer l.remote.close()
	if l.remote.cluster == l.cluster().Name && l.remote.uri.Local() && l.remote.uri.VHost == l.id.vhost && l.settings.Remote == l.settings.Local.Name {
		return links.ErrToItself
	}
	found, err := l.ensureRemote(ctx)
	if err != nil {
		return err
	}
	l.status.setReady(found.Messages)
	backlog := &sampler{site: l.remote, queue: l.settings.Remote, status: l.status}
	v, err := l.openValve(ctx, link, backlog)
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	defer v.close()
	p := l.pumpHere(v, func(m *message, p *amqp.Properties) bool {
		v.taken.Add(1)
		return l.rewrite(m, p)
	})
	return p.runBeside(ctx, backlog.keepSampling, func(ctx context.Context) error { return v.regulate(ctx, func() bool { return false }) })
}

func (l *queueLink) ensureRemote(ctx context.Context) (command.Reply, error) {
	queue := l.settings.Local
	queue.Name = l.settings.Remote
	// A link that consumes would delete such a queue as it left. Clients that go back declare theirs as they did here.
	queue.AutoDelete = queue.AutoDelete && l.settings.Move.Role == links.Return
	found, err := l.remote.ensure(ctx, checkQueue(queue.Name), command.DeclareQueue{Queue: queue})
	if err != nil {
		return found, fmt.Errorf("declare the queue at %s: %w", l.remote.uri.Shown, err)
	}
	return found, nil
}

func (l *queueLink) demand() command.Demand {
	return paged.Read(l.config.Broker, func(v command.View) command.Demand { return v.Demand(l.id.vhost, l.settings.Local.Name) })
}

func (l *queueLink) wantsMore(context.Context) (bool, error) {
	d := l.demand()
	return d.Idle && d.Ready == 0, nil
}

func (l *queueLink) openValve(ctx context.Context, link links.Link, backlog *sampler) (*valve, error) {
	if l.remote.isWarren {
		return l.drawThroughBuffer(ctx, link)
	}
	l.status.running()
	if err := awaitTrue(ctx, l.wantsMore, backlog.sampleIfDue); err != nil {
		return nil, err
	}
	tag := l.settings.ConsumerTag
	if tag == "" {
		tag = "federation-link-" + l.settings.Upstream
	}
	request := command.Consume{Queue: l.settings.Remote, Tag: tag[:min(len(tag), amqp.MaxShortString)], Arguments: lowPriority()}
	return l.remote.openValve(ctx, request, l.settings.Window(), l.wantsMore)
}

// openValve gives one that is open.
func (s *site) openValve(ctx context.Context, request command.Consume, prefetch int, wanted func(context.Context) (bool, error)) (*valve, error) {
	request.Arguments = s.patient(request.Arguments)
	source, err := s.subscribe(ctx, request, prefetch)
	if err != nil {
		return nil, err
	}
	return &valve{switchable: source, wanted: wanted, request: request, isOpen: true, changed: newSignal()}, nil
}

// drawThroughBuffer is for a Warren upstream, which hands messages over to a
// buffer of the link's. From there they cross exactly once, by their marks.
func (l *queueLink) drawThroughBuffer(ctx context.Context, link links.Link) (*valve, error) {
	name := fmt.Sprintf("federation: queue %.100s -> %.100s %s", l.settings.Remote, l.settings.Cluster, links.Link{Key: l.id.vhost + l.id.key}.ID())
	if len(name) >= amqp.MaxShortString-len(" A") {
		name = "federation: queue " + links.Link{Key: name}.ID()
	}
	if err := l.nameBuffer(ctx, link, name, l.remote); err != nil {
		return nil, err
	}
	buffer := l.checkpoint.Buffer
	arguments := amqp.Table{}.Append("x-internal-purpose", amqp.String("federation")).Append("x-queue-type", amqp.String("classic"))
	if _, err := l.remote.ensure(ctx, checkQueue(buffer), declareQueue(buffer, arguments)); err != nil {
		return nil, fmt.Errorf("declare the buffer: %w", err)
	}
	source, err := l.consumeWithMarks(ctx, l.remote, l.settings.Window())
	if err != nil {
		return nil, err
	}
	request := command.Consume{Queue: l.settings.Remote, Arguments: l.remote.patient(lowPriority().Append(command.HandOverArgument, amqp.String(buffer)))}
	return &valve{switchable: source, wanted: l.wantsMore, ration: int64(l.settings.Window()), request: request, changed: newSignal()}, nil
}

// drainQueueBuffer forwards what a removed link's buffer holds, if its queue is still there.
func (r *runner) drainQueueBuffer(ctx context.Context) error {
	settings := r.checkpoint.Link.Queue
	if _, exists := paged.Find(r.config.Broker, func(v command.View) (command.QueueInfo, bool) { return v.Queue(r.id.vhost, settings.Local.Name) }); !exists {
		return errFinished
	}
	l, err := r.connectQueue(ctx, settings)
	if err != nil {
		return err
	}
	defer l.remote.close()
	source, err := l.consumeWithMarks(ctx, l.remote, settings.Window())
	if err != nil {
		return err
	}
	defer source.close()
	backlog := &sampler{site: l.remote, queue: l.checkpoint.Buffer, status: l.status}
	return l.pumpHere(source, l.rewrite).runBeside(ctx, backlog.untilDrained)
}

// pumpHere makes a pump into the local queue.
func (l *queueLink) pumpHere(from source, rewrite func(*message, *amqp.Properties) bool) *pump {
	here := &localEndpoint{service: l.Service, vhost: l.id.vhost, who: session.AsBroker()}
	fence := l.fence(max(l.settings.Window(), links.DefaultPrefetch))
	fence.Queue, fence.KeepsDeaths = l.settings.Local.Name, l.settings.Move.Role != ""
	return l.newPump(from, rewrite, func(ctx context.Context) (sink, error) { return here.openSink(ctx, fence) })
}

func (l *queueLink) newPump(from source, rewrite func(*message, *amqp.Properties) bool, openSink func(context.Context) (sink, error)) *pump {
	return &pump{
		source: from, status: l.status, left: noLimit, rewrite: rewrite, openSink: openSink,
		oneAddress: true, reconnectPause: l.settings.LongestPause(),
	}
}

func (l *queueLink) rewrite(m *message, p *amqp.Properties) (forward bool) {
	takeMark(m, p, l.remote)
	if !l.settings.TrustUserID {
		p.Flags &^= amqp.HasUserID
	}
	// A message may go to and fro. As in RabbitMQ, each queue has one entry, which counts its visits.
	path, _ := p.Headers.Get(command.ReceivedFrom)
	var others []amqp.Value
	var visits int64
	for element := range path.Elements() {
		entry, _ := element.Table()
		if textIn(entry, "uri") != l.remote.uri.Shown || textIn(entry, "queue") != l.settings.Remote {
			others = append(others, element)
			continue
		}
		count, _ := entry.Get("visit-count")
		visits, _ = count.Int()
	}
	if visits > 0 {
		p.Headers = p.Headers.Without(command.ReceivedFrom).Append(command.ReceivedFrom, amqp.Array(others...))
	}
	p.Flags |= amqp.HasHeaders
	p.Headers = prepend(p.Headers, command.ReceivedFrom, amqp.Nested(amqp.Table{}.
		Append("uri", amqp.String(l.remote.uri.Shown)).
		Append("queue", amqp.String(l.settings.Remote)).
		Append("redelivered", amqp.Bool(m.redelivered)).
		Append("visit-count", amqp.Int64(visits+1))))
	return true
}

// awaitTrue polls until wanted says yes, and runs meanwhile between the tries.
func awaitTrue(ctx context.Context, wanted func(context.Context) (bool, error), meanwhile func(context.Context) error) error {
	for lastRun := time.Now(); ; {
		if yes, err := wanted(ctx); yes || err != nil {
			return err
		}
		if time.Since(lastRun) >= busyInterval {
			if err := meanwhile(ctx); err != nil {
				return err
			}
			lastRun = time.Now()
		}
		if err := sleep(ctx, demandInterval); err != nil {
			return err
		}
	}
}
