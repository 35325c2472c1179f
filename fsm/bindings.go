package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

// binding is shared with snapshots. It never changes once it has been added.
type binding struct {
	command.BindingInfo
	identity string // the arguments in canonical form
	source   *exchange
	target   *destination
}

func newBinding(info command.BindingInfo) *binding {
	return &binding{BindingInfo: info, identity: string(info.Arguments.Canonical())}
}

// bindings holds a vhost's bindings in two orders.
type bindings struct {
	bySource, byDestination *btree.BTreeG[*binding]
}

func newBindings() bindings {
	return bindings{
		bySource: btree.NewG(treeDegree, func(a, b *binding) bool {
			if a.Source != b.Source {
				return a.Source < b.Source
			}
			return cmp.Or(compareDestinations(a, b), compareRules(a, b)) < 0
		}),
		byDestination: btree.NewG(treeDegree, func(a, b *binding) bool {
			return cmp.Or(compareDestinations(a, b), strings.Compare(a.Source, b.Source), compareRules(a, b)) < 0
		}),
	}
}

func compareDestinations(a, b *binding) int {
	switch {
	case a.ToExchange == b.ToExchange:
		return strings.Compare(a.Destination, b.Destination)
	case b.ToExchange:
		return -1
	default:
		return 1
	}
}

func compareRules(a, b *binding) int {
	return cmp.Or(strings.Compare(a.RoutingKey, b.RoutingKey), strings.Compare(a.identity, b.identity))
}

// get returns nil unless there is an equal binding.
func (bs bindings) get(wanted *binding) *binding {
	if b, found := bs.bySource.Get(wanted); found && !b.isRemoved() {
		return b
	}
	return nil
}

func (bs bindings) to(name string, toExchange bool) []*binding {
	return slices.Collect(bs.sharingDestination(firstBindingTo(name, toExchange)))
}

func firstBindingTo(name string, toExchange bool) *binding {
	return &binding{BindingInfo: command.BindingInfo{Binding: command.Binding{Destination: name}, ToExchange: toExchange}}
}

func (bs bindings) sharingDestination(first *binding) iter.Seq[*binding] {
	return func(yield func(*binding) bool) {
		bs.byDestination.AscendGreaterOrEqual(first, func(b *binding) bool {
			return compareDestinations(b, first) == 0 && (b.isRemoved() || yield(b))
		})
	}
}

// CheckBinding tells whether an exchange of a type would accept a binding.
func CheckBinding(exchangeType string, b command.Binding) *amqp.Error {
	return routing.CheckBinding(routing.Kind(exchangeType), b.RoutingKey, b.Arguments)
}

// resolveBinding fills in the names that a client may leave out, and checks its access.
func (ch *channel) resolveBinding(b command.Binding, toExchange bool) (*binding, *amqp.Error) {
	conn := ch.connection
	b.Source = cleanName(b.Source)
	var err *amqp.Error
	if toExchange {
		b.Destination = cleanName(b.Destination)
		err = conn.allow(write, "exchange", b.Destination)
	} else {
		if b.Destination == "" && b.RoutingKey == "" {
			b.RoutingKey = ch.LastQueue
		}
		b.Destination, err = ch.queueName(b.Destination)
		if err == nil {
			_, err = ch.findQueue(b.Destination, write)
		}
	}
	if err != nil {
		return nil, err
	}
	if b.Source == "" || toExchange && b.Destination == "" {
		return nil, defaultExchangeRefused()
	}
	if err := conn.allow(read, "exchange", b.Source); err != nil {
		return nil, err
	}
	allowed := conn.allowedKeys(read, conn.vhost.exchanges.get(b.Source))
	if err := conn.allowKey(allowed, read, b.Source, []byte(b.RoutingKey)); err != nil {
		return nil, err
	}
	return newBinding(command.BindingInfo{Binding: b, ToExchange: toExchange}), nil
}

// ends finds the two objects that a binding joins.
func (v *vhost) ends(b *binding) (*exchange, *destination, *amqp.Error) {
	source := v.exchanges.get(b.Source)
	if source == nil {
		return nil, nil, v.notFound("exchange", b.Source)
	}
	if b.ToExchange {
		if x := v.exchanges.get(b.Destination); x != nil {
			return source, &x.destination, nil
		}
		return nil, nil, v.notFound("exchange", b.Destination)
	}
	if q := v.queue(b.Destination); q != nil {
		return source, &q.destination, nil
	}
	return nil, nil, v.notFound("queue", b.Destination)
}

func (m *Machine) bind(ch *channel, c command.Binding, toExchange bool) (existed bool, err *amqp.Error) {
	v := ch.connection.vhost
	b, err := ch.resolveBinding(c, toExchange)
	if err != nil {
		return false, err
	}
	source, target, err := v.ends(b)
	if err != nil {
		return false, err
	}
	if err := CheckBinding(string(source.kind()), b.Binding); err != nil {
		return false, err
	}
	if v.bindings.get(b) != nil {
		return true, nil
	}
	if err := m.checkMemory("binding"); err != nil {
		return false, err
	}
	if limit := ch.limits().Bindings; m.totals.bindings >= limit {
		return false, amqp.ChannelError(amqp.PreconditionFailed, "cannot bind: binding limit in cluster (%d) is reached", limit)
	}
	if source.bindings >= routing.MaxHashBindings && source.kind() == routing.ConsistentHash {
		return false, tooMany("bindings from a consistent-hash exchange", routing.MaxHashBindings)
	}
	m.addBinding(b, source, target)
	return false, nil
}

func (m *Machine) addBinding(b *binding, source *exchange, target *destination) {
	b.source, b.target = source, target
	removed, replaced := source.vhost.bindings.bySource.ReplaceOrInsert(b)
	source.vhost.bindings.byDestination.ReplaceOrInsert(b)
	if replaced {
		removed.leaveEnds()
	}
	target.countBinding(b, 1)
	source.index.Add(b.RoutingKey, b.Arguments, target)
	source.bindings++
	m.totals.bindings++
	m.revision++
	source.bindingRevision = m.revision
}

func (m *Machine) unbind(ch *channel, c command.Binding, toExchange bool) (existed bool, err *amqp.Error) {
	v := ch.connection.vhost
	wanted, err := ch.resolveBinding(c, toExchange)
	if err != nil {
		return false, err
	}
	b := v.bindings.get(wanted)
	if b == nil {
		return false, nil
	}
	if m.removeBinding(v, b) {
		m.removeExchanges(b.source)
	}
	return true, nil
}
