package api

import "github.com/warren-broker/warren/internal/manage/api/listing"

// field describes one value of an object.
func field[T any](path string, get func(*T) any) listing.Field[T] {
	return listing.Field[T]{Path: path, Get: get}
}

// fixed is a field with the same value for every object.
func fixed[T any](path string, value any) listing.Field[T] {
	return field(path, func(*T) any { return value })
}

// plain adapts the fields that need no measuring.
func plain[T any](fields listing.Fields[T]) (adapted listing.Fields[measured[T]]) {
	for _, f := range fields {
		adapted = append(adapted, field(f.Path, func(m *measured[T]) any { return f.Get(&m.info) }))
	}
	return adapted
}

// only leaves a value out for the objects that it does not apply to.
func only[V any](applies bool, value V) any {
	if !applies {
		return listing.Absent
	}
	return value
}
