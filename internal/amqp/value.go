package amqp

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
)

// Value is one field of a table or array, still in its wire form.
// The zero Value is of no kind, and is written as void.
type Value struct {
	Kind Kind
	Data []byte // without the tag and any length prefix
}

// String makes a long string.
func String(s string) Value { return Value{KindString, []byte(s)} }

// Int64 makes a signed 64-bit integer.
func Int64(n int64) Value { return Value{KindInt64, binary.BigEndian.AppendUint64(nil, uint64(n))} }

// Int32 makes a signed 32-bit integer.
func Int32(n int32) Value { return Value{KindInt32, binary.BigEndian.AppendUint32(nil, uint32(n))} }

// Int16 makes a signed 16-bit integer.
func Int16(n int16) Value { return Value{KindInt16, binary.BigEndian.AppendUint16(nil, uint16(n))} }

// Float64 makes a double.
func Float64(f float64) Value {
	return Value{KindFloat64, binary.BigEndian.AppendUint64(nil, math.Float64bits(f))}
}

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{KindBool, []byte{1}}
	}
	return Value{KindBool, []byte{0}}
}

// Timestamp makes a timestamp from seconds since the Unix epoch.
func Timestamp(seconds uint64) Value {
	return Value{KindTimestamp, binary.BigEndian.AppendUint64(nil, seconds)}
}

// Array makes an array.
func Array(elements ...Value) Value {
	var data []byte
	for _, element := range elements {
		data = element.appendTo(data)
	}
	return Value{KindArray, data}
}

// Nested makes a value that holds t, without copying it.
func Nested(t Table) Value { return Value{KindTable, t} }

// Void makes the value that stands for none.
func Void() Value { return Value{Kind: KindVoid} }

// wellFormed reports whether Data has the size that Kind calls for.
func (v Value) wellFormed() bool {
	size := kinds[v.Kind].sizeBytes
	return v.Kind.known() && (size == lengthPrefixed || size == len(v.Data))
}

func (v Value) is(kind Kind) bool { return v.Kind == kind && v.wellFormed() }

// Bytes gives the content of a string or byte array, without copying it.
func (v Value) Bytes() ([]byte, bool) {
	if v.Kind != KindString && v.Kind != KindBytes {
		return nil, false
	}
	return v.Data, true
}

// Text gives a copy of the content of a string or byte array.
func (v Value) Text() (string, bool) {
	b, ok := v.Bytes()
	return string(b), ok
}

// Int gives an integer of any width.
func (v Value) Int() (int64, bool) {
	if !v.wellFormed() {
		return 0, false
	}
	switch v.Kind {
	case KindInt8:
		return int64(int8(v.Data[0])), true
	case KindUint8:
		return int64(v.Data[0]), true
	case KindInt16:
		return int64(int16(binary.BigEndian.Uint16(v.Data))), true
	case KindUint16:
		return int64(binary.BigEndian.Uint16(v.Data)), true
	case KindInt32:
		return int64(int32(binary.BigEndian.Uint32(v.Data))), true
	case KindUint32:
		return int64(binary.BigEndian.Uint32(v.Data)), true
	case KindInt64, KindSpecInt64:
		return int64(binary.BigEndian.Uint64(v.Data)), true
	default:
		return 0, false
	}
}

// Float gives a float or a double. It does not convert integers.
func (v Value) Float() (float64, bool) {
	switch {
	case v.is(KindFloat32):
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.Data))), true
	case v.is(KindFloat64):
		return math.Float64frombits(binary.BigEndian.Uint64(v.Data)), true
	default:
		return 0, false
	}
}

// Decimal gives a decimal, which stands for digits divided by ten to the power of scale.
func (v Value) Decimal() (digits int32, scale uint8, ok bool) {
	if !v.is(KindDecimal) {
		return 0, 0, false
	}
	return int32(binary.BigEndian.Uint32(v.Data[1:])), v.Data[0], true
}

// Bool gives a boolean.
func (v Value) Bool() (value, ok bool) {
	if !v.is(KindBool) {
		return false, false
	}
	return v.Data[0] != 0, true
}

// Timestamp gives a timestamp's seconds since the Unix epoch.
func (v Value) Timestamp() (uint64, bool) {
	if !v.is(KindTimestamp) {
		return 0, false
	}
	return binary.BigEndian.Uint64(v.Data), true
}

// Table gives a nested table, without copying it.
func (v Value) Table() (Table, bool) {
	if v.Kind != KindTable {
		return nil, false
	}
	return v.Data, true
}

// Elements yields an array's values up to any malformed bytes, and nothing for other kinds.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind != KindArray {
			return
		}
		for r := (reader{rest: v.Data}); len(r.rest) > 0; {
			element, ok := r.value()
			if !ok || !yield(element) {
				return
			}
		}
	}
}

// Equivalent reports whether two values are equal but for the width of numbers
// and the order of table fields.
func (v Value) Equivalent(other Value) bool {
	if v.Kind == other.Kind && bytes.Equal(v.Data, other.Data) {
		return true
	}
	return bytes.Equal(v.AppendCanonical(nil), other.AppendCanonical(nil))
}

// value reads a tag and its data. It fails on an unknown tag or a short input.
func (r *reader) value() (Value, bool) {
	v := Value{Kind: Kind(r.uint8())}
	if size := kinds[v.Kind].sizeBytes; size == lengthPrefixed {
		v.Data = r.longString()
	} else {
		v.Data = r.take(uint64(size))
	}
	return v, v.Kind.known() && !r.short
}

func (v Value) appendTo(dst []byte) []byte {
	switch {
	case !v.wellFormed():
		return append(dst, byte(KindVoid))
	case kinds[v.Kind].sizeBytes == lengthPrefixed:
		return appendLongString(append(dst, byte(v.Kind)), v.Data)
	default:
		return append(append(dst, byte(v.Kind)), v.Data...)
	}
}
