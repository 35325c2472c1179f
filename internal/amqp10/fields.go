package amqp10

import (
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/warren-broker/warren/internal/amqp"
)

// sameBytes pairs the types that both versions encode alike.
var sameBytes = [...]struct {
	code byte
	kind amqp.Kind
}{
	{codeLong, amqp.KindInt64}, {codeInt, amqp.KindInt32}, {codeDouble, amqp.KindFloat64}, {codeFloat, amqp.KindFloat32},
	{codeShort, amqp.KindInt16}, {codeByte, amqp.KindInt8}, {codeLong, amqp.KindSpecInt64},
	{codeUint, amqp.KindUint32}, {codeUshort, amqp.KindUint16}, {codeUbyte, amqp.KindUint8},
}

// Field converts a valid value for a table of AMQP 0-9-1, if that has a type for it.
func (v Value) Field() (amqp.Value, bool) {
	switch v.Kind() {
	case KindNull:
		return amqp.Void(), true
	case KindBool:
		value, _ := v.Bool()
		return amqp.Bool(value), true
	case KindString, KindSymbol:
		return amqp.Value{Kind: amqp.KindString, Data: v.data}, true
	case KindBinary:
		return amqp.Value{Kind: amqp.KindBytes, Data: v.data}, true
	case KindUnsigned, KindSigned, KindFloat:
		return v.numberField()
	case KindTimestamp:
		millis, _ := v.Timestamp()
		return amqp.Timestamp(uint64(millis / 1000)), millis >= 0
	case KindUUID:
		return amqp.Value{Kind: amqp.KindString, Data: appendUUID(nil, v.data)}, true
	case KindChar:
		return amqp.String(string(rune(v.bits()))), true
	case KindList, KindArray:
		return v.arrayField()
	case KindMap:
		return amqp.Nested(v.Table()), true
	default:
		return amqp.Value{}, false
	}
}

func (v Value) numberField() (amqp.Value, bool) {
	for _, pair := range sameBytes {
		if pair.code == v.code {
			return amqp.Value{Kind: pair.kind, Data: v.data}, true
		}
	}
	n, fits := v.Int()
	switch v.code {
	case codeSmallInt:
		return amqp.Int32(int32(n)), true
	case codeUint0, codeSmallUint:
		return amqp.Value{Kind: amqp.KindUint32, Data: binary.BigEndian.AppendUint32(nil, uint32(n))}, true
	default:
		return amqp.Int64(n), fits
	}
}

// freeElements of no width are converted. More would make a few bytes grow to many.
const freeElements = 16

func (v Value) arrayField() (amqp.Value, bool) {
	if v.Len() > len(v.data)+freeElements {
		return amqp.Value{}, false
	}
	var elements []amqp.Value
	for element := range v.Elements() {
		field, ok := element.Field()
		if !ok {
			field = amqp.Void()
		}
		elements = append(elements, field)
	}
	return amqp.Array(elements...), true
}

// Table converts a valid map, and leaves out what has no counterpart.
func (v Value) Table() (table amqp.Table) {
	for key, value := range v.Entries() {
		if name, ok := key.Bytes(); ok {
			table = appendField(table, name, value)
		}
	}
	return table
}

func appendField(table amqp.Table, name []byte, v Value) amqp.Table {
	field, ok := v.Field()
	if !ok || len(name) > amqp.MaxShortString {
		return table
	}
	return table.Append(string(name), field)
}

// FromField converts a field of AMQP 0-9-1. A decimal becomes a double.
func FromField(field amqp.Value) Value {
	switch field.Kind {
	case amqp.KindString:
		return stringOrBinary(field.Data)
	case amqp.KindBytes:
		return Binary(field.Data)
	case amqp.KindBool:
		if value, _ := field.Bool(); value {
			return Value{code: codeTrue}
		}
		return Value{code: codeFalse}
	case amqp.KindTimestamp:
		seconds, _ := field.Timestamp()
		return Value{codeTimestamp, binary.BigEndian.AppendUint64(nil, uint64(toMillis(seconds)))}
	case amqp.KindDecimal:
		digits, scale, _ := field.Decimal()
		return Value{codeDouble, amqp.Float64(float64(digits) / math.Pow10(int(scale))).Data}
	case amqp.KindTable:
		return FromTable(field.Data)
	case amqp.KindArray:
		b := NewList(nil, 0)
		for element := range field.Elements() {
			b.Value(FromField(element))
		}
		return b.Done()
	}
	for _, pair := range sameBytes {
		if pair.kind == field.Kind {
			return Value{pair.code, field.Data}
		}
	}
	return Value{}
}

// FromTable makes a map whose keys are strings.
func FromTable(table amqp.Table) Value {
	b := NewMap(nil, 0)
	for name, field := range table.All() {
		b.String(string(name)).Value(FromField(field))
	}
	return b.Done()
}

func toMillis(seconds uint64) int64 { return int64(min(seconds, math.MaxInt64/1000)) * 1000 }

const uuidPrefix = "urn:uuid:"

func appendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(append(dst, uuidPrefix...), id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// parseUUID takes only what appendUUID would write, so that an id comes back as it was.
func parseUUID(text []byte) (Value, bool) {
	if len(text) != len(uuidPrefix)+36 || string(text[:len(uuidPrefix)]) != uuidPrefix {
		return Value{}, false
	}
	s := string(text[len(uuidPrefix):])
	id, err := hex.DecodeString(s[:8] + s[9:13] + s[14:18] + s[19:23] + s[24:])
	return Value{codeUUID, id}, err == nil && string(appendUUID(nil, id)) == string(text)
}
