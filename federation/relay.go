package federation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	boundFrom = "x-bound-from"

	// bindingsPerCall is how many are sent before an answer is awaited.
	bindingsPerCall = 1000

	// bindingsPerCheck are made again, in rotation, in case someone has removed them.
	bindingsPerCheck = 100
)

// relay is the upstream exchange that holds a copy of the downstream's bindings.
type relay struct {
	*exchangeLink
	name, letter string

	bound     map[string]command.Binding // by routing key and arguments
	doubtful  map[string]bool            // bound, and not found by the last walk; nil before the first
	revision  uint64                     // of the downstream's bindings
	unchecked []string                   // keys that verify has yet to get to

	probed, hashes bool // whether the upstream exchange would give the link a share of its keys
}

func relayName(buffer, letter string) string { return buffer + " " + letter }

// replaceRelay builds a relay beside the present one, which fills the buffer until the new one is complete.
func (l *exchangeLink) replaceRelay(ctx context.Context) (*relay, error) {
	old, err := l.findRelay(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for the relay: %w", err)
	}
	letter := map[string]string{"A": "B", "B": "A"}[old]
	r := &relay{exchangeLink: l, name: relayName(l.checkpoint.Buffer, letter), letter: letter, bound: map[string]command.Binding{}}
	l.checkpoint.Letter = old
	if err := l.save(); err != nil {
		return nil, err
	}
	exchange := l.settings.Downstream
	exchange.Name = l.settings.Exchange
	if _, err := l.upstream.ensure(ctx, checkExchange(exchange.Name), command.DeclareExchange{Exchange: exchange}); err != nil {
		return nil, fmt.Errorf("declare the upstream exchange: %w", err)
	}
	if err := r.declare(ctx); err != nil {
		return nil, fmt.Errorf("declare the relay: %w", err)
	}
	if err := r.sync(ctx); err != nil {
		return nil, err
	}
	l.checkpoint.Letter = letter
	if err := l.save(); err != nil {
		return nil, err
	}
	if _, err := l.upstream.do(ctx, command.DeleteExchange{Name: relayName(l.checkpoint.Buffer, old)}); err != nil {
		return nil, fmt.Errorf("delete the old relay: %w", err)
	}
	return r, nil
}

// findRelay gives the letter of the relay in use. The checkpoint decides only between
// two, for a restore at either end can leave it out of date.
func (l *exchangeLink) findRelay(ctx context.Context) (letter string, err error) {
	recorded, other := "B", "A"
	if l.checkpoint.Letter == "A" {
		recorded, other = other, recorded
	}
	if exists, err := l.upstream.has(ctx, checkExchange(relayName(l.checkpoint.Buffer, recorded))); exists || err != nil {
		return recorded, err
	}
	return other, nil
}

func (r *relay) declare(ctx context.Context) error {
	exchange := command.Exchange{
		Name: r.name, Type: command.RelayType, Durable: true, AutoDelete: true, Internal: true,
		Arguments: r.rule.Arguments().Append("x-internal-purpose", amqp.String("federation")),
	}
	if r.plainRelay {
		exchange.Type = "fanout" // the link applies the hop rule too
	}
	_, err := r.upstream.do(ctx, command.DeleteExchange{Name: r.name}, command.DeclareExchange{Exchange: exchange}, r.bindBuffer())
	// A RabbitMQ without its federation plugin lacks the type. Old ones close the connection over it.
	if !r.plainRelay && !r.upstream.isWarren && (hasCode(err, amqp.PreconditionFailed) || hasCode(err, amqp.CommandInvalid)) {
		r.plainRelay = true
		if isRefusal(err) {
			return r.declare(ctx)
		}
	}
	return err
}

func (r *relay) bindBuffer() command.Command {
	return command.BindQueue{Source: r.name, Destination: r.checkpoint.Buffer}
}

func (r *relay) bindingRevision() uint64 {
	return paged.Read(r.config.Broker, func(v command.View) uint64 { return v.BindingRevision(r.id.vhost, r.settings.Downstream.Name) })
}

// sync binds before it unbinds, so that a binding which replaces another leaves no gap.
func (r *relay) sync(ctx context.Context) error {
	revision := r.bindingRevision()
	if r.doubtful != nil && len(r.doubtful) == 0 && revision == r.revision {
		return nil
	}
	var changes []command.Command
	wanted := r.wanted()
	if err := r.spareHash(ctx, wanted); err != nil {
		return fmt.Errorf("bind upstream: %w", err)
	}
	for key, binding := range wanted {
		if _, done := r.bound[key]; !done {
			r.bound[key] = binding
			changes = append(changes, command.BindExchange(binding))
		}
	}
	// A walk that changes overtook may have missed both a binding and its replacement. The next cannot.
	whole, doubtful := revision == r.bindingRevision(), map[string]bool{}
	for key, binding := range r.bound {
		if _, stays := wanted[key]; stays {
			continue
		}
		if whole || r.doubtful[key] {
			delete(r.bound, key)
			changes = append(changes, command.UnbindExchange(binding))
		} else {
			doubtful[key] = true
		}
	}
	r.revision, r.doubtful = revision, doubtful
	for some := range slices.Chunk(changes, bindingsPerCall) {
		if _, err := r.upstream.do(ctx, append(some, checkExchange(r.name))...); err != nil {
			return fmt.Errorf("bind upstream: %w", err)
		}
	}
	return nil
}

// spareHash empties wanted if the upstream is a consistent-hash exchange at
// RabbitMQ. That gives each message to one binding, so what the link got would be
// missing from the upstream's own queues. Such an exchange takes only numbers as
// keys, which is the one way to tell it without the right to configure it.
func (r *relay) spareHash(ctx context.Context, wanted map[string]command.Binding) error {
	if !r.upstream.isWarren && !r.probed {
		probe := command.Binding{Source: r.settings.Exchange, Destination: r.name, RoutingKey: "not a weight"}
		_, err := r.upstream.do(ctx, command.BindExchange(probe), command.UnbindExchange(probe), checkExchange(r.name))
		r.probed, r.hashes = true, hasCode(err, amqp.PreconditionFailed)
		switch {
		case r.hashes:
			r.status.setFault(fmt.Errorf("the upstream exchange %q hashes, and RabbitMQ would take the link's messages from its own queues: "+
				"publish to a fanout in front of it, and name that as the upstream's exchange (%w)", r.settings.Exchange, err))
		case err != nil && !hasCode(err, amqp.AccessRefused): // a topic permission may forbid the key
			return err
		}
	}
	if r.hashes {
		clear(wanted)
	}
	return nil
}

func (r *relay) wanted() map[string]command.Binding {
	wanted := map[string]command.Binding{}
	for b := range paged.BindingsFrom(r.config.Broker, r.id.vhost, r.settings.Downstream.Name) {
		if arguments, travels := r.upstreamArguments(b.Arguments); travels {
			key := strconv.Quote(b.RoutingKey) + string(amqp.Nested(arguments).AppendCanonical(nil))
			wanted[key] = command.Binding{Source: r.settings.Exchange, Destination: r.name, RoutingKey: b.RoutingKey, Arguments: arguments}
		}
	}
	return wanted
}

// upstreamArguments adds this site to a binding's path. A binding from further
// downstream stops when its hops are used up, or before a site that it has been to.
func (r *relay) upstreamArguments(arguments amqp.Table) (_ amqp.Table, travels bool) {
	hops := r.settings.MaxHops
	path, _ := arguments.Get(boundFrom)
	for newest := range path.Elements() {
		entry, _ := newest.Table()
		value, _ := entry.Get("hops")
		left, _ := value.Int()
		hops = min(hops, max(left, 1)-1)
		break
	}
	if hops == 0 || command.Visits(path, r.upstream.cluster, r.upstream.uri.VHost) {
		return nil, false
	}
	// The path would become a condition that no message meets. "all" lets more cross, and the downstream picks.
	if mode, _ := arguments.Get("x-match"); string(mode.Data) == "all-with-x" {
		arguments = arguments.Without("x-match").Append("x-match", amqp.String("all"))
	}
	return prepend(arguments, boundFrom, amqp.Nested(amqp.Table{}.
		Append("cluster-name", amqp.String(r.settings.Cluster)).
		Append("vhost", amqp.String(r.id.vhost)).
		Append("exchange", amqp.String(r.id.vhost+":"+r.settings.Downstream.Name+" "+r.letter)).
		Append("hops", amqp.Int16(int16(hops))))), true
}

// verify fails if the upstream exchange or the relay is gone. AMQP cannot ask
// after a binding, so it makes some of them again.
func (r *relay) verify(ctx context.Context) error {
	if len(r.unchecked) == 0 {
		r.unchecked = slices.Collect(maps.Keys(r.bound))
	}
	checks := []command.Command{checkExchange(r.settings.Exchange)}
	count := min(len(r.unchecked), bindingsPerCheck)
	for _, key := range r.unchecked[:count] {
		if binding, stays := r.bound[key]; stays {
			checks = append(checks, command.BindExchange(binding))
		}
	}
	r.unchecked = r.unchecked[count:]
	if _, err := r.upstream.do(ctx, append(checks, r.bindBuffer())...); err != nil {
		return fmt.Errorf("check the upstream: %w", err)
	}
	return nil
}
