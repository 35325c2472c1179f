package api

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/routing"
)

// only leaves a value out for the objects that it does not apply to.
func only[V any](applies bool, value V) any {
	if !applies {
		return listing.Absent
	}
	return value
}

var queueExtensionFields = func() listing.Fields[command.QueueInfo] {
	type Q = command.QueueInfo
	return append(windowFields(func(q *Q) (*command.WindowInfo, uint64) {
		return &q.Extensions.Window, q.Extensions.Totals.Deduplicated
	}),
		field("messages_delayed", func(q *Q) any { return q.Retrying }),
		field("retried", func(q *Q) any { return only(q.Extensions.Totals.Retried > 0, q.Extensions.Totals.Retried) }),
		field("first_offset", func(q *Q) any { return only(q.Type == command.Stream, q.Extensions.FirstOffset) }),
		field("next_offset", func(q *Q) any { return only(q.Type == command.Stream, q.Extensions.NextOffset) }),
		field("former_arguments", func(q *Q) any { return only(len(q.Extensions.FormerArguments) > 0, definitions.FormerArguments(q)) }),
		field("redrive", progressOf),
	)
}()

var exchangeExtensionFields = func() listing.Fields[command.ExchangeInfo] {
	type X = command.ExchangeInfo
	return append(windowFields(func(x *X) (*command.WindowInfo, uint64) {
		return &x.Extensions.Window, x.Extensions.Totals.Deduplicated
	}),
		field("messages_delayed", func(x *X) any { return only(x.Type == routing.DelayedType, x.Extensions.Held) }),
		field("routes_as", func(x *X) any { return string(routing.KindOf(x.Type, x.Arguments)) }),
		field("message_bytes_delayed", func(x *X) any { return only(x.Type == routing.DelayedType, x.Extensions.HeldBytes) }),
	)
}()

// windowFields describe an object's deduplication, if that is on.
func windowFields[T any](of func(*T) (window *command.WindowInfo, dropped uint64)) listing.Fields[T] {
	part := func(name string, get func(w *command.WindowInfo, dropped uint64) int64) listing.Field[T] {
		return field("deduplication."+name, func(object *T) any {
			window, dropped := of(object)
			return only(window.Size > 0, get(window, dropped))
		})
	}
	return listing.Fields[T]{
		part("size", func(w *command.WindowInfo, _ uint64) int64 { return w.Size }),
		part("ttl", func(w *command.WindowInfo, _ uint64) int64 { return int64(w.TTL) }),
		part("keys", func(w *command.WindowInfo, _ uint64) int64 { return w.Keys }),
		part("dropped", func(_ *command.WindowInfo, dropped uint64) int64 { return int64(dropped) }),
	}
}
