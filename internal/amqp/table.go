package amqp

import (
	"iter"
	"slices"
)

// MaxTableDepth limits how deep tables and arrays nest. The outermost table counts as one.
const MaxTableDepth = 32

// Table is the wire form of a field table, without its length prefix. It is
// never decoded into a map, so field types and order survive. Nil is the empty table.
type Table []byte

// Validate checks the table at every depth. Its error is an *Error that closes the connection.
func (t Table) Validate() error { return Nested(t).validate(1) }

func (v Value) validate(depth int) error {
	if v.Kind != KindTable && v.Kind != KindArray {
		return nil
	}
	if depth > MaxTableDepth {
		return ConnectionError(FrameError, "field table is nested more than %d deep", MaxTableDepth)
	}
	for r := (reader{rest: v.Data}); len(r.rest) > 0; {
		if v.Kind == KindTable {
			r.shortString()
		}
		field, ok := r.value()
		if r.short {
			return ConnectionError(FrameError, "field %s ends in the middle of a value", v.Kind)
		}
		if !ok {
			return ConnectionError(FrameError, "field %s has a value of unknown type %q", v.Kind, byte(field.Kind))
		}
		if err := field.validate(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

// All yields the names and values in wire order, up to any malformed bytes. Both point into t.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for r := (reader{rest: t}); len(r.rest) > 0; {
			name := r.shortString()
			value, ok := r.value()
			if !ok || !yield(name, value) {
				return
			}
		}
	}
}

// Get finds the first field with the name.
func (t Table) Get(name string) (Value, bool) {
	for fieldName, value := range t.All() {
		if string(fieldName) == name {
			return value, true
		}
	}
	return Value{}, false
}

// Append adds a field at the end and, like the built-in append, may reuse t's
// memory. It does not replace a field of the same name. A name is cut to MaxShortString.
func (t Table) Append(name string, v Value) Table {
	return v.appendTo(appendShortString(t, name))
}

// Without gives a copy that lacks the named fields.
func (t Table) Without(names ...string) Table {
	kept := make(Table, 0, len(t))
	for name, value := range t.All() {
		if !slices.Contains(names, string(name)) {
			kept = value.appendTo(appendShortString(kept, name))
		}
	}
	return kept
}

// Merge appends to dst the fields of t whose names added lacks, and then added.
func (t Table) Merge(dst, added Table) Table {
	for name, value := range t.All() {
		if _, replaced := added.Get(string(name)); !replaced {
			dst = value.appendTo(appendShortString(dst, name))
		}
	}
	return append(dst, added...)
}
