package amqp

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// Canonical gives a copy in which equivalent tables are equal byte for byte:
// at every depth, fields are sorted by name and numbers are 64 bits wide.
// Fields of one name keep their order. The empty table gives nil.
func (t Table) Canonical() Table { return t.appendCanonical(nil, 1) }

// AppendCanonical appends the tag and data that v has in a canonical table.
// It allocates only to sort large nested tables.
func (v Value) AppendCanonical(dst []byte) []byte { return v.appendCanonical(dst, 1) }

func (t Table) appendCanonical(dst []byte, depth int) []byte {
	type field struct {
		name  []byte
		value Value
	}
	fields := make([]field, 0, 16) // on the stack, unless the table has more
	for name, value := range t.All() {
		fields = append(fields, field{name, value})
	}
	slices.SortStableFunc(fields, func(a, b field) int { return bytes.Compare(a.name, b.name) })
	for _, f := range fields {
		dst = f.value.appendCanonical(appendShortString(dst, f.name), depth+1)
	}
	return dst
}

func (v Value) appendCanonical(dst []byte, depth int) []byte {
	if n, ok := v.Int(); ok {
		return binary.BigEndian.AppendUint64(append(dst, byte(KindInt64)), uint64(n))
	}
	if f, ok := v.Float(); ok {
		if math.IsNaN(f) {
			f = math.NaN() // processors differ in how they widen a NaN, and replicas must not
		}
		return binary.BigEndian.AppendUint64(append(dst, byte(KindFloat64)), math.Float64bits(f))
	}
	if b, ok := v.Bool(); ok && b {
		return append(dst, byte(KindBool), 1)
	}
	if (v.Kind != KindTable && v.Kind != KindArray) || depth > MaxTableDepth {
		return v.appendTo(dst)
	}
	dst = append(dst, byte(v.Kind), 0, 0, 0, 0)
	start := len(dst)
	if v.Kind == KindTable {
		dst = Table(v.Data).appendCanonical(dst, depth)
	} else {
		for r := (reader{rest: v.Data}); len(r.rest) > 0; {
			element, ok := r.value()
			if !ok {
				break
			}
			dst = element.appendCanonical(dst, depth+1)
		}
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}
