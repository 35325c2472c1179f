package api

import (
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/manage/rates"
	"github.com/warren-broker/warren/routing"
)

var exchangeRoutes = []route{
	{"GET", "exchanges", management, (*request).listExchanges},
	{"GET", "exchanges/{vhost}", management, (*request).listExchanges},
	{"GET", "exchanges/{vhost}/{exchange}", management, (*request).getExchange},
	{"PUT", "exchanges/{vhost}/{exchange}", management, (*request).putExchange},
	{"DELETE", "exchanges/{vhost}/{exchange}", management, (*request).deleteExchange},
}

var exchangeStatistics = []statistic{counted("publish_in", rates.PublishIn), counted("publish_out", rates.PublishOut)}

func (r *request) exchangeFields() listing.Fields[measured[command.ExchangeInfo]] {
	type X = command.ExchangeInfo
	fields := listing.Fields[X]{
		field("name", func(x *X) any { return x.Name }),
		field("vhost", func(x *X) any { return x.VHost }),
		field("type", func(x *X) any { return x.Type }),
		field("durable", func(x *X) any { return x.Durable }),
		field("auto_delete", func(x *X) any { return x.AutoDelete }),
		field("internal", func(x *X) any { return x.Internal }),
		field("arguments", func(x *X) any { return x.Arguments }),
		field("policy", func(x *X) any { return policyName(x.Policy) }),
		field("alternate_exchange", func(x *X) any { return only(x.HasAlternate, x.Alternate) }),
		field("unroutable_samples", func(x *X) any { return len(x.Unroutable) }),
		field("routes_as", func(x *X) any { return string(routing.KindOf(x.Type, x.Arguments)) }),
		field("messages_delayed", func(x *X) any { return only(x.Type == routing.DelayedType, x.Extensions.Held) }),
		field("message_bytes_delayed", func(x *X) any { return only(x.Type == routing.DelayedType, x.Extensions.HeldBytes) }),
	}
	window := windowFields(func(x *X) (*command.WindowInfo, uint64) {
		return &x.Extensions.Window, x.Extensions.Totals.Deduplicated
	})
	drops := dropFields(func(x *X) *command.Drops { return &x.Drops })
	return append(plain(slices.Concat(fields, window, drops)), statisticFields(r, r.Rates.Exchange, exchangeStatistics)...)
}

// defaultExchange stands for the empty name in a path.
const defaultExchange = "amq.default"

func exchangeName(segment string) string {
	if segment == defaultExchange {
		return ""
	}
	return segment
}

func (r *request) exchange() string { return exchangeName(r.path["exchange"]) }

func (r *request) pathExchange() (command.ExchangeInfo, error) {
	exchange, found := paged.Find(r.Broker, func(v command.View) (command.ExchangeInfo, bool) { return v.Exchange(r.vhost, r.exchange()) })
	if !found {
		return exchange, errNotFound
	}
	return exchange, nil
}

func (r *request) listExchanges() error {
	exchanges := paged.Across(r.vhosts(), func(vhost string) iter.Seq[command.ExchangeInfo] { return paged.Exchanges(r.Broker, vhost) })
	return sendCountedList(r, r.exchangeFields(), mapped(exchanges, unmeasured), r.countObjects(administrator).Exchanges)
}

func (r *request) getExchange() error {
	exchange, err := r.pathExchange()
	if err != nil {
		return err
	}
	warnings := warningsField[measured[command.ExchangeInfo]](r.exchangeWarnings(&exchange))
	return sendObject(r, append(r.exchangeFields(), warnings), unmeasured(exchange))
}

func (r *request) putExchange() error {
	var entry definitions.Exchange
	if err := r.decode(&entry); err != nil {
		return err
	}
	entry.Name = r.exchange()
	return r.stored(r.run(command.DeclareExchange{Exchange: entry.Declared()}))
}

func (r *request) deleteExchange() error {
	ifUnused, err := r.flag("if-unused")
	if err != nil {
		return err
	}
	return r.deleted(r.run(command.DeleteExchange{Name: r.exchange(), IfUnused: ifUnused}))
}
