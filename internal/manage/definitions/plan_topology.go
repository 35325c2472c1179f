package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/routing"
)

// settings are what two declarations of one name must agree on.
type settings struct {
	kind                                     string
	durable, autoDelete, internal, exclusive bool
	arguments                                string
	routesAs                                 routing.Kind
}

func exchangeSettings(x command.Exchange) settings {
	return settings{
		kind: x.Type, durable: x.Durable, autoDelete: x.AutoDelete, internal: x.Internal,
		arguments: string(x.Arguments.Canonical()), routesAs: routing.KindOf(x.Type, x.Arguments),
	}
}

func queueSettings(q command.Queue, queueType string) settings {
	arguments := q.Arguments.Without(queueTypeArgument).Canonical()
	return settings{kind: queueType, durable: q.Durable, autoDelete: q.AutoDelete, exclusive: q.Exclusive, arguments: string(arguments)}
}

// difference names the first thing in which two unequal settings differ.
func (s settings) difference(other settings) string {
	for _, arguments := range []string{s.arguments, other.arguments} {
		for name := range amqp.Table(arguments).All() {
			if !sameIn(amqp.Table(s.arguments), amqp.Table(other.arguments), string(name)) {
				return string(name)
			}
		}
	}
	switch {
	case s.kind != other.kind:
		return "type"
	case s.durable != other.durable:
		return "durable"
	case s.autoDelete != other.autoDelete:
		return "auto_delete"
	case s.internal != other.internal:
		return "internal"
	case s.exclusive != other.exclusive:
		return "exclusive"
	default:
		return "arguments"
	}
}

type bindingKey struct {
	source, destination, routingKey, arguments string
	toExchange                                 bool
}

func keyOf(b command.Binding, toExchange bool) bindingKey {
	return bindingKey{b.Source, b.Destination, b.RoutingKey, string(b.Arguments.Canonical()), toExchange}
}

type topology struct {
	exchanges, queues map[string]settings
	bindings          map[bindingKey]bool
	fanOut            map[string]int  // bindings, by their source
	foreign           map[string]bool // exchanges that were skipped for their type
}

// predeclared has the type of each exchange that a new vhost starts with.
var predeclared = map[string]string{
	"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic",
	"amq.headers": "headers", "amq.match": "headers", "amq.rabbitmq.trace": "topic",
}

// foreignTypes are the exchange types that come with RabbitMQ and that Warren lacks. Any other unknown type is a mistake.
var foreignTypes = []string{"x-jms-topic", "x-modulus-hash", "x-random", "x-recent-history"}

func (p *plan) topologyOf(v *vhostPlan) *topology {
	if v.topology != nil {
		return v.topology
	}
	t := &topology{
		exchanges: map[string]settings{}, queues: map[string]settings{},
		bindings: map[bindingKey]bool{}, fanOut: map[string]int{}, foreign: map[string]bool{},
	}
	for x := range paged.Exchanges(p.Broker, v.Name) {
		t.exchanges[x.Name] = exchangeSettings(x.Exchange)
	}
	if len(t.exchanges) == 0 {
		for name, kind := range predeclared {
			t.exchanges[name] = settings{kind: kind, routesAs: routing.Kind(kind)}
		}
	}
	for q := range paged.Queues(p.Broker, v.Name) {
		t.queues[q.Name] = queueSettings(q.Queue, q.Type.String())
	}
	for b := range paged.Bindings(p.Broker, v.Name) {
		t.bindings[keyOf(b.Binding, b.ToExchange)] = true
		t.fanOut[b.Source]++
	}
	v.topology = t
	return t
}

// keep leaves an object that exists as it is.
func (p *plan) keep(current, wanted settings) error {
	if current != wanted {
		return p.skip(fmt.Sprintf("it exists with other settings (%s), and stays as it is", current.difference(wanted)))
	}
	p.tally.Unchanged++
	return nil
}

func grow(count *int, limit int, what string) error {
	*count++
	if *count > limit {
		return fmt.Errorf("the cluster would have more than its limit of %d %s", limit, what)
	}
	return nil
}

func (p *plan) exchange(e Exchange) error {
	v, err := p.within(&e.VHost, e.Name)
	if err != nil {
		return err
	}
	if reserved(e.Name) || e.Name == "" && e.Type != "" {
		return p.skip("the name is reserved for the broker's own exchanges")
	}
	exchange, t := e.Declared(), p.topologyOf(v)
	if slices.Contains(foreignTypes, e.Type) {
		t.foreign[e.Name] = true
		return p.skip(fmt.Sprintf("Warren has no exchanges of the type %s", e.Type))
	}
	if err := cmp.Or(checkName("the name", e.Name), cause(p.Rules.CheckExchange(exchange))); err != nil {
		return err
	}
	if current, exists := t.exchanges[e.Name]; exists {
		return p.keep(current, exchangeSettings(exchange))
	}
	if err := grow(&p.cluster.Exchanges, p.Limits.Exchanges, "exchanges"); err != nil {
		return err
	}
	t.exchanges[e.Name] = exchangeSettings(exchange)
	return p.add(&v.steps, &p.tally.Created, command.DeclareExchange{Exchange: exchange})
}

func (p *plan) queue(e Queue) error {
	v, err := p.within(&e.VHost, e.Name)
	if err != nil {
		return err
	}
	if reserved(e.Name) {
		return p.skip("the name is reserved for queues that the broker names")
	}
	queue, t := e.Declared(), p.topologyOf(v)
	queue.Arguments = withType(queue, e.Type, v.DefaultQueueType)
	if err := cmp.Or(checkName("the name", e.Name), cause(p.Rules.CheckQueue(queue, v.DefaultQueueType))); err != nil {
		return err
	}
	wanted := queueSettings(queue, typeOf(queue, v.DefaultQueueType))
	if current, exists := t.queues[e.Name]; exists {
		return p.keep(current, wanted)
	}
	if v.maxQueues >= 0 && int64(len(t.queues)) >= v.maxQueues {
		return fmt.Errorf("the vhost would have more than its limit of %d queues", v.maxQueues)
	}
	if err := grow(&p.cluster.Queues, p.Limits.Queues, "queues"); err != nil {
		return err
	}
	commands, err := p.history(e, v.DefaultQueueType)
	if err != nil {
		return err
	}
	t.queues[e.Name] = wanted
	return p.add(&v.steps, &p.tally.Created, commands...)
}

// typeOf gives the type that a queue gets. A vhost's default is only for queues that are meant to last.
func typeOf(q command.Queue, defaultType string) string {
	if !q.Durable || q.AutoDelete {
		defaultType = ""
	}
	value, _ := q.Arguments.Get(queueTypeArgument)
	named, _ := value.Text()
	return cmp.Or(named, queueTypeOr(defaultType))
}

func (p *plan) binding(e Binding) error {
	v, err := p.within(&e.VHost, e.Source+" -> "+e.Destination)
	if err != nil {
		return err
	}
	bind, binding, err := e.Declared()
	if err != nil {
		return err
	}
	t, toExchange := p.topologyOf(v), bind.Op() == command.OpBindExchange
	source, hasSource := t.exchanges[e.Source]
	destination, hasDestination := t.queues[e.Destination]
	if toExchange {
		destination, hasDestination = t.exchanges[e.Destination]
	}
	switch {
	case e.Destination == "":
		return errors.New("destination is missing")
	case e.Source == "" && e.RoutingKey == e.Destination && !toExchange:
		return p.skip("every queue is bound to the default exchange by itself")
	case e.Source == "":
		return errors.New("source is missing")
	case !hasSource && reserved(e.Source), !hasDestination && reserved(e.Destination):
		return p.skip("one of its ends has a reserved name and does not exist here")
	case !hasSource && t.foreign[e.Source], !hasDestination && toExchange && t.foreign[e.Destination]:
		return p.skip("one of its exchanges was skipped")
	case !hasDestination && !toExchange && p.document.byRabbitmqctl:
		return p.skip("its queue is not in the export, as happens with one that is exclusive to a connection")
	case !hasSource:
		return fmt.Errorf("exchange '%s' is neither in the document nor in the cluster", e.Source)
	case !hasDestination:
		return fmt.Errorf("%s '%s' is neither in the document nor in the cluster", e.DestinationType, e.Destination)
	case destination.exclusive:
		return p.skip("its queue is exclusive to a connection")
	case t.bindings[keyOf(binding, toExchange)]:
		p.tally.Unchanged++
		return nil
	}
	if err := cmp.Or(cause(p.Rules.CheckBinding(string(source.routesAs), binding)), grow(&p.cluster.Bindings, p.Limits.Bindings, "bindings")); err != nil {
		return err
	}
	t.fanOut[e.Source]++
	if source.routesAs == routing.ConsistentHash && t.fanOut[e.Source] > routing.MaxHashBindings {
		return fmt.Errorf("a consistent-hash exchange would have more than its limit of %d bindings", routing.MaxHashBindings)
	}
	t.bindings[keyOf(binding, toExchange)] = true
	return p.add(&v.steps, &p.tally.Created, bind)
}
