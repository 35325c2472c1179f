package federation

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
)

// exchangeLink is one connected spell of a federation link. Upstream, messages
// go from the exchange through a relay exchange into a buffer queue.
type exchangeLink struct {
	*runner
	settings *links.Federation
	upstream *site
	rule     command.HopRule
	entries  [2]amqp.Value // of x-received-from: for a first delivery, and for a later one
}

func (r *runner) connectUpstream(ctx context.Context, f *links.Federation) (*exchangeLink, error) {
	upstream, err := r.reach(ctx, f.URIs, &r.sourceTurn, fmt.Sprintf("Federation link (upstream: %s, policy: %s)", f.Name, f.Policy))
	if err != nil {
		return nil, err
	}
	r.status.setSource(upstream.uri)
	l := &exchangeLink{runner: r, settings: f, upstream: upstream, rule: command.HopRule{MaxHops: f.MaxHops, Cluster: f.Cluster, VHost: r.id.vhost}}
	for i := range l.entries {
		l.entries[i] = amqp.Nested(amqp.Table{}.
			Append("uri", amqp.String(upstream.uri.Shown)).
			Append("exchange", amqp.String(f.Downstream.Name)).
			Append("redelivered", amqp.Bool(i == 1)).
			Append("cluster-name", amqp.String(upstream.cluster)).
			Append("vhost", amqp.String(upstream.uri.VHost)))
	}
	return l, nil
}

func (r *runner) federate(ctx context.Context, link links.Link) error {
	l, err := r.connectUpstream(ctx, link.Federation)
	if err != nil {
		return err
	}
	defer l.upstream.close()
	if err := l.declareBuffer(ctx, link); err != nil {
		return err
	}
	// Consuming comes first, because it cuts off a former owner at a Warren upstream.
	source, err := l.consume(ctx)
	if err != nil {
		return err
	}
	defer source.close()
	relay, err := l.replaceRelay(ctx)
	if err != nil {
		return err
	}
	return l.forward(ctx, source, func(ctx context.Context) error { return l.maintain(ctx, relay) })
}

// bufferName is RabbitMQ's, so that either make of downstream can take over from the other.
func bufferName(f *links.Federation, vhost, upstreamVHost string) string {
	name := "federation: " + f.Exchange + " -> " + f.Cluster
	switch {
	case vhost != upstreamVHost:
		return name + ":" + vhost + ":" + f.Downstream.Name
	case f.Exchange != f.Downstream.Name:
		return name + ":" + f.Downstream.Name
	default:
		return name
	}
}

func bufferArguments(f *links.Federation) amqp.Table {
	arguments := amqp.Table{}.Append("x-internal-purpose", amqp.String("federation")).Append("x-queue-type", amqp.String(f.QueueType))
	if f.QueueType == "quorum" {
		// RabbitMQ would otherwise drop a message that 20 reconnects have caught in flight.
		arguments = arguments.Append("x-delivery-limit", amqp.Int64(-1))
	}
	if f.ExpiresMillis > 0 {
		arguments = arguments.Append("x-expires", amqp.Int64(f.ExpiresMillis))
	}
	if f.MessageTTLMillis >= 0 {
		arguments = arguments.Append("x-message-ttl", amqp.Int64(f.MessageTTLMillis))
	}
	return arguments
}

// nameBuffer records the buffer before it is made. It keeps its name when the
// cluster is renamed, but a copy of the cluster gets a buffer of its own.
func (r *runner) nameBuffer(link links.Link, name, vhost string) error {
	m, clusterID := &r.memo, paged.Read(r.config.Broker, command.View.Cluster).ID
	if m.Buffer != "" && m.ClusterID == clusterID && m.BufferVHost == vhost {
		name = m.Buffer
	}
	if longest := amqp.MaxShortString - len(" A"); len(name) > longest {
		return fmt.Errorf("the names in %q are too long: together they may have %d bytes", name, longest)
	}
	m.Link, m.Buffer, m.BufferVHost, m.ClusterID = link, name, vhost, clusterID
	return r.remember()
}

func (l *exchangeLink) declareBuffer(ctx context.Context, link links.Link) error {
	vhost := l.upstream.uri.VHost
	l.memo.UpstreamCluster = l.upstream.cluster
	if err := l.nameBuffer(link, bufferName(l.settings, l.id.vhost, vhost), vhost); err != nil {
		return err
	}
	buffer := command.Queue{Name: l.memo.Buffer, Durable: true, Arguments: bufferArguments(l.settings)}
	reply, err := l.upstream.do(ctx, command.DeclareQueue{Queue: buffer})
	if hasCode(err, amqp.PreconditionFailed) {
		if kept, missing := l.upstream.do(ctx, checkQueue(buffer.Name)); missing == nil {
			l.status.warn(fmt.Errorf("the buffer keeps its earlier arguments, for making it anew would lose messages: %w", err))
			reply, err = kept, nil
		}
	}
	if err != nil {
		return fmt.Errorf("declare the buffer: %w", err)
	}
	l.status.setReady(reply.Messages)
	return nil
}

func (l *exchangeLink) consume(ctx context.Context) (source, error) {
	var arguments amqp.Table
	if l.upstream.isWarren {
		info, _ := readLink(l.config.Broker, l.id)
		request := command.LinkRequest{
			Link:  fmt.Sprintf("%s %q %s", paged.Read(l.config.Broker, command.View.Cluster).ID, l.id.vhost, l.id.key),
			Claim: int64(l.claim), Highest: info.Highest, NewSeries: rand.Text(),
		}
		arguments = arguments.Append(command.LinkArgument, request.Value())
	}
	source, err := l.upstream.consume(ctx, l.memo.Buffer, l.settings.Window(), arguments)
	if hasCode(err, amqp.AccessRefused) && l.upstream.isWarren && sleep(ctx, 50*time.Millisecond) == nil {
		// The refusal has cut off a former owner, if there was one.
		source, err = l.upstream.consume(ctx, l.memo.Buffer, l.settings.Window(), arguments)
	}
	if err != nil {
		return nil, fmt.Errorf("consume from the buffer: %w", err)
	}
	return source, nil
}

// forward pumps the buffer into the downstream exchange, until it or the other task ends.
func (l *exchangeLink) forward(ctx context.Context, source source, other func(context.Context) error) error {
	downstream := &localDoor{service: l.Service, peer: command.Peer{VHost: l.id.vhost}}
	fence := l.fence(max(l.settings.Window(), links.DefaultPrefetch))
	p := pump{source: source, status: l.status, left: noLimit, rewrite: l.rewrite}
	p.openSink = func(ctx context.Context) (sink, error) { return downstream.openSink(ctx, fence) }
	out, err := p.openSink(ctx)
	if err != nil {
		return err
	}
	return together(ctx, other, func(ctx context.Context) error { return p.run(ctx, out) })
}

func (l *exchangeLink) rewrite(m *message, p *amqp.Properties) (forward bool) {
	if !l.rule.Passes(p.Headers) {
		return false
	}
	// Only Warren sets this header. From another broker it would be a publisher's.
	if mark, found := p.Headers.Get(command.MarkHeader); found && l.upstream.isWarren {
		m.mark, p.Headers = command.ParseMark(mark), p.Headers.Without(command.MarkHeader)
	}
	entry := l.entries[0]
	if m.redelivered {
		entry = l.entries[1]
	}
	p.Headers, p.Flags = prepend(p.Headers, command.ReceivedFrom, entry), p.Flags|amqp.HasHeaders
	if !l.settings.TrustUserID {
		p.Flags &^= amqp.HasUserID
	}
	m.Exchange = []byte(l.settings.Downstream.Name)
	return true
}

func (l *exchangeLink) gauge() *gauge {
	return &gauge{site: l.upstream, queue: l.memo.Buffer, status: l.status}
}

// maintain keeps the upstream's bindings in step with the downstream's, and samples the backlog.
func (l *exchangeLink) maintain(ctx context.Context, relay *relay) error {
	gauge, verifiedAt := l.gauge(), time.Now()
	tick := time.NewTicker(busyInterval)
	defer tick.Stop()
	for {
		began, changed := time.Now(), l.config.Broker.Changed()
		if err := relay.sync(ctx); err != nil {
			return err
		}
		restAfter(ctx, began)
		select {
		case <-changed:
		case <-tick.C:
			if err := gauge.sampleIfDue(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if time.Since(verifiedAt) >= idleInterval {
			if err := relay.verify(ctx); err != nil {
				return err
			}
			verifiedAt = time.Now()
		}
	}
}
