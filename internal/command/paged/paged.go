// Package paged walks long lists of the replicated state a page to a query, so
// that applying the log never waits long. An object that exists throughout a
// walk is seen once. The caller's loop runs outside any query.
//
// It may import internal/command.
package paged

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
)

// One query reads at most pageSize objects. A walk starts with fewer, as many callers want only its start.
const firstPageSize, pageSize = 125, 1000

// walk reads from the cursor first. The object after a page is the next cursor.
func walk[T any](q command.Querier, first T, list func(command.View, T) iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		var page []T
		size := firstPageSize
		for from, more := first, true; more; size = min(2*size, pageSize) {
			page, more = page[:0], false
			q.Query(func(v command.View) {
				for object := range list(v, from) {
					if len(page) == size {
						from, more = object, true
						return
					}
					page = append(page, object)
				}
			})
			for _, object := range page {
				if !yield(object) {
					return
				}
			}
		}
	}
}

// until ends a sorted list at the first object that does not belong.
func until[T any](list iter.Seq[T], belongs func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for object := range list {
			if !belongs(object) || !yield(object) {
				return
			}
		}
	}
}

// Read runs one query and returns its result.
func Read[T any](q command.Querier, read func(command.View) T) (result T) {
	q.Query(func(v command.View) { result = read(v) })
	return result
}

// Find runs one query for an object that may be missing.
func Find[T any](q command.Querier, find func(command.View) (T, bool)) (result T, found bool) {
	q.Query(func(v command.View) { result, found = find(v) })
	return result, found
}

// Across joins one list for each of several owners.
func Across[Owner, T any](owners iter.Seq[Owner], list func(Owner) iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for owner := range owners {
			for object := range list(owner) {
				if !yield(object) {
					return
				}
			}
		}
	}
}

// Queues lists a vhost's queues by name.
func Queues(q command.Querier, vhost string) iter.Seq[command.QueueInfo] {
	return walk(q, command.QueueInfo{}, func(v command.View, from command.QueueInfo) iter.Seq[command.QueueInfo] {
		return v.Queues(vhost, from.Name)
	})
}

// Depth adds up a vhost's queues.
func Depth(q command.Querier, vhost string) (total command.Depth) {
	for from := ""; ; {
		var page command.Depth
		q.Query(func(v command.View) { page, from = v.Depth(vhost, from, pageSize) })
		if total.Add(page); from == "" {
			return total
		}
	}
}

// Exchanges lists a vhost's exchanges by name.
func Exchanges(q command.Querier, vhost string) iter.Seq[command.ExchangeInfo] {
	return walk(q, command.ExchangeInfo{}, func(v command.View, from command.ExchangeInfo) iter.Seq[command.ExchangeInfo] {
		return v.Exchanges(vhost, from.Name)
	})
}

// Bindings lists a vhost's bindings, without those of the default exchange.
func Bindings(q command.Querier, vhost string) iter.Seq[command.BindingInfo] {
	return walk(q, command.BindingInfo{}, func(v command.View, from command.BindingInfo) iter.Seq[command.BindingInfo] {
		return v.Bindings(vhost, from)
	})
}

// BindingsFrom lists the bindings whose source is one exchange.
func BindingsFrom(q command.Querier, vhost, source string) iter.Seq[command.BindingInfo] {
	first := command.BindingInfo{Binding: command.Binding{Source: source}}
	return walk(q, first, func(v command.View, from command.BindingInfo) iter.Seq[command.BindingInfo] {
		return until(v.Bindings(vhost, from), func(b command.BindingInfo) bool { return b.Source == source })
	})
}

// BindingsTo lists the bindings whose destination is one queue or exchange.
func BindingsTo(q command.Querier, vhost, destination string, toExchange bool) iter.Seq[command.BindingInfo] {
	first := command.BindingInfo{Binding: command.Binding{Destination: destination}, ToExchange: toExchange}
	return walk(q, first, func(v command.View, from command.BindingInfo) iter.Seq[command.BindingInfo] {
		return v.BindingsTo(vhost, from)
	})
}

// Connections lists the clients of the whole cluster.
func Connections(q command.Querier) iter.Seq[command.ConnectionInfo] {
	return walk(q, command.ConnectionInfo{}, func(v command.View, from command.ConnectionInfo) iter.Seq[command.ConnectionInfo] {
		return v.Connections(from.Ref)
	})
}
