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
	if link.Federation.MaxHops == 0 {
		return errors.New("max-hops is 0, so no message may cross")
	}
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

func (l *exchangeLink) consume(ctx context.Context) (s source, err error) {
	if l.upstream.isWarren {
		s, err = l.consumeWithMarks(ctx, l.upstream, l.settings.Window())
	} else {
		s, err = l.consumeAlone(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("consume from the buffer: %w", err)
	}
	return s, nil
}

// consumeAlone keeps two links from sharing a buffer at RabbitMQ, where each
// would replace the other's relay. A quorum queue has no exclusive consumers, so
// it counts them: before, to take no message, and after, in case both start at once.
func (l *exchangeLink) consumeAlone(ctx context.Context) (source, error) {
	if err := l.checkConsumers(ctx, 0); err != nil {
		return nil, err
	}
	source, err := l.upstream.consume(ctx, l.checkpoint.Buffer, l.settings.Window(), nil)
	if err != nil {
		return nil, err
	}
	if err := l.checkConsumers(ctx, 1); err != nil {
		source.close()
		return nil, err
	}
	return source, nil
}

func (l *exchangeLink) checkConsumers(ctx context.Context, most uint64) error {
	buffer, err := l.upstream.do(ctx, checkQueue(l.checkpoint.Buffer))
	if err == nil && buffer.Consumers > most {
		return fmt.Errorf("another link reads the queue %q: two upstreams may lead to one cluster, or two downstreams share a name", l.checkpoint.Buffer)
	}
	return err
}

// forward pumps the buffer into the downstream exchange, until it or the other task ends.
func (l *exchangeLink) forward(ctx context.Context, source source, other func(context.Context) error) error {
	downstream := &localEndpoint{service: l.Service, vhost: l.id.vhost, who: session.AsBroker()}
	fence := l.fence(max(l.settings.Window(), links.DefaultPrefetch))
	p := pump{source: source, status: l.status, left: noLimit, rewrite: l.rewrite, oneAddress: true, reconnectPause: l.settings.LongestPause()}
	if !l.upstream.isWarren { // that would admit no second consumer
		p.prefetch = l.settings.Window()
	}
	p.openSink = func(ctx context.Context) (sink, error) {
		// Without MustRoute, only an exchange that is missing or has no binding refuses so.
		if p.foundNoQueue() && (!fence.MustRoute || l.isUnbound()) {
			l.rebinding.begin()
		}
		fence.MustRoute = l.rebinding.lasts()
		return downstream.openSink(ctx, fence)
	}
	return p.runBeside(ctx, other)
}

func (l *exchangeLink) rewrite(m *message, p *amqp.Properties) (forward bool) {
	if !l.rule.Passes(p.Headers) {
		return false
	}
	takeMark(m, p, l.upstream)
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

func (l *exchangeLink) sampler() *sampler {
	return &sampler{site: l.upstream, queue: l.checkpoint.Buffer, status: l.status}
}

// maintain keeps the upstream's bindings in step with the downstream's, and samples the backlog.
func (l *exchangeLink) maintain(ctx context.Context, relay *relay) error {
	sampler, verifiedAt := l.sampler(), time.Now()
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
			if err := sampler.sampleIfDue(ctx); err != nil {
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
