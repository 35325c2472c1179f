package api

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

// windowFields describe an object's deduplication, if that is on.
func windowFields[T any](of func(*T) (window *command.WindowInfo, dropped uint64)) listing.Fields[T] {
	part := func(name string, get func(w *command.WindowInfo, dropped uint64) int64) listing.Field[T] {
		return field("deduplication."+name, func(object *T) any {
			window, dropped := of(object)
			return only(window.Size > 0, get(window, dropped))
		})
	}
	return listing.Fields[T]{
		field("deduplication.while_queued", func(object *T) any {
			window, _ := of(object)
			return only(window.WhileQueued, true)
		}),
		part("size", func(w *command.WindowInfo, _ uint64) int64 { return w.Size }),
		part("ttl", func(w *command.WindowInfo, _ uint64) int64 { return int64(w.TTL) }),
		part("keys", func(w *command.WindowInfo, _ uint64) int64 { return w.Keys }),
		part("dropped", func(_ *command.WindowInfo, dropped uint64) int64 { return int64(dropped) }),
	}
}
