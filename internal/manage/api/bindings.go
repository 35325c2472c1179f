package api

import (
	"iter"
	"net/http"
	"net/url"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/bindingkey"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

var bindingRoutes = []route{
	{"GET", "bindings", management, (*request).listBindings},
	{"GET", "bindings/{vhost}", management, (*request).listBindings},
	{"GET", "queues/{vhost}/{queue}/bindings", management, (*request).listBindingsOfQueue},
	{"GET", "exchanges/{vhost}/{exchange}/bindings/source", management, (*request).listBindingsFromExchange},
	{"GET", "exchanges/{vhost}/{exchange}/bindings/destination", management, (*request).listBindingsToExchange},

	{"GET", "bindings/{vhost}/e/{exchange}/q/{queue}", management, (*request).listBindingsBetween},
	{"POST", "bindings/{vhost}/e/{exchange}/q/{queue}", management, (*request).bind},
	{"GET", "bindings/{vhost}/e/{exchange}/q/{queue}/{properties_key}", management, (*request).getBinding},
	{"DELETE", "bindings/{vhost}/e/{exchange}/q/{queue}/{properties_key}", management, (*request).unbind},

	{"GET", "bindings/{vhost}/e/{exchange}/e/{destination}", management, (*request).listBindingsBetween},
	{"POST", "bindings/{vhost}/e/{exchange}/e/{destination}", management, (*request).bind},
	{"GET", "bindings/{vhost}/e/{exchange}/e/{destination}/{properties_key}", management, (*request).getBinding},
	{"DELETE", "bindings/{vhost}/e/{exchange}/e/{destination}/{properties_key}", management, (*request).unbind},
}

type binding struct {
	command.BindingInfo
	vhost string
}

var bindingFields = listing.Fields[binding]{
	field("source", func(b *binding) any { return b.Source }),
	field("vhost", func(b *binding) any { return b.vhost }),
	field("destination", func(b *binding) any { return b.Destination }),
	field("destination_type", func(b *binding) any { return definitions.DestinationType(b.ToExchange) }),
	field("routing_key", func(b *binding) any { return b.RoutingKey }),
	field("arguments", func(b *binding) any { return b.Arguments }),
	field("properties_key", func(b *binding) any { return bindingkey.Of(b.RoutingKey, b.Arguments) }),
}

// bindingsIn joins lists of one vhost's bindings.
func bindingsIn(vhost string, lists ...iter.Seq[command.BindingInfo]) iter.Seq[binding] {
	return paged.Across(slices.Values(lists), func(list iter.Seq[command.BindingInfo]) iter.Seq[binding] {
		return mapped(list, func(b command.BindingInfo) binding { return binding{b, vhost} })
	})
}

// implicit gives the queues' bindings to the default exchange, which the machine does not store.
func implicit(queues iter.Seq[command.QueueInfo]) iter.Seq[command.BindingInfo] {
	return mapped(queues, func(q command.QueueInfo) command.BindingInfo {
		return command.BindingInfo{Binding: command.Binding{Destination: q.Name, RoutingKey: q.Name}}
	})
}

func (r *request) listBindings() error {
	return sendList(r, bindingFields, paged.Across(r.vhosts(), func(vhost string) iter.Seq[binding] {
		return bindingsIn(vhost, implicit(paged.Queues(r.Broker, vhost)), paged.Bindings(r.Broker, vhost))
	}))
}

// destination is the queue or exchange at the far end of the path.
func (r *request) destination() (name string, isExchange bool) {
	if queue, given := r.path["queue"]; given {
		return queue, false
	}
	return exchangeName(r.path["destination"]), true
}

func (r *request) bindingsToDestination() iter.Seq[binding] {
	var queues []command.QueueInfo
	name, isExchange := r.destination()
	if queue, err := r.pathQueue(); err == nil && !isExchange {
		queues = append(queues, queue)
	}
	return bindingsIn(r.vhost, implicit(slices.Values(queues)), paged.BindingsTo(r.Broker, r.vhost, name, isExchange))
}

func (r *request) listBindingsOfQueue() error {
	if _, err := r.pathQueue(); err != nil {
		return err
	}
	return sendList(r, bindingFields, r.bindingsToDestination())
}

func (r *request) listBindingsFromExchange() error {
	exchange, err := r.pathExchange()
	if err != nil {
		return err
	}
	bindings := paged.BindingsFrom(r.Broker, r.vhost, exchange.Name)
	if exchange.Name == "" {
		bindings = implicit(paged.Queues(r.Broker, r.vhost))
	}
	return sendList(r, bindingFields, bindingsIn(r.vhost, bindings))
}

func (r *request) listBindingsToExchange() error {
	exchange, err := r.pathExchange()
	if err != nil {
		return err
	}
	return sendList(r, bindingFields, bindingsIn(r.vhost, paged.BindingsTo(r.Broker, r.vhost, exchange.Name, true)))
}

// between lists the bindings that join the path's two ends, and have its properties key if it has one.
func (r *request) between() iter.Seq[binding] {
	return filtered(r.bindingsToDestination(), func(b binding) bool {
		key, given := r.path["properties_key"]
		return b.Source == r.exchange() && (!given || bindingkey.Names(key, b.RoutingKey, b.Arguments))
	})
}

func (r *request) listBindingsBetween() error { return sendList(r, bindingFields, r.between()) }

func (r *request) getBinding() error { return sendFirst(r, bindingFields, r.between()) }

func (r *request) bind() error {
	var entry definitions.Binding
	if err := r.decode(&entry); err != nil {
		return err
	}
	name, isExchange := r.destination()
	entry.Source, entry.Destination, entry.DestinationType = r.exchange(), name, definitions.DestinationType(isExchange)
	bind, b, err := entry.Declared()
	if err != nil {
		return invalid(err)
	}
	if _, err := r.run(bind); err != nil {
		return err
	}
	r.w.Header().Set("Location", url.PathEscape(name)+"/"+bindingkey.Escape(bindingkey.Of(b.RoutingKey, b.Arguments)))
	return r.done(http.StatusCreated)
}

func (r *request) unbind() error {
	for b := range r.between() {
		if b.ToExchange {
			return r.applied(r.run(command.UnbindExchange(b.Binding)))
		}
		return r.applied(r.run(command.UnbindQueue(b.Binding)))
	}
	return errNotFound
}
