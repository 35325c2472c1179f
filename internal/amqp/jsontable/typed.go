package jsontable

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/amqp"
)

// maxExactInteger is the largest that a JavaScript number holds.
const maxExactInteger = 1<<53 - 1

// Typed is a field with its AMQP type. Value is a number as text, or for any other type its bytes in base64.
type Typed struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// TypedFields stand beside a Table, for those of its fields that plain JSON would change.
type TypedFields map[string]Typed

var (
	signedBytes   = map[amqp.Kind]int{amqp.KindInt8: 1, amqp.KindInt16: 2, amqp.KindInt32: 4, amqp.KindInt64: 8}
	unsignedBytes = map[amqp.Kind]int{amqp.KindUint8: 1, amqp.KindUint16: 2, amqp.KindUint32: 4, amqp.KindTimestamp: 8}
	inBase64      = []amqp.Kind{amqp.KindString, amqp.KindBytes, amqp.KindArray, amqp.KindTable}
	typedKinds    = slices.Concat(
		slices.Sorted(maps.Keys(signedBytes)), slices.Sorted(maps.Keys(unsignedBytes)),
		[]amqp.Kind{amqp.KindFloat32, amqp.KindFloat64, amqp.KindDecimal}, inBase64,
	)
)

// TypedFieldsOf picks the fields that would not come back from JSON as they are.
func TypedFieldsOf(table amqp.Table) TypedFields {
	fields := TypedFields{}
	for name, value := range table.All() {
		switch {
		case survivesJSON(value):
		case slices.Contains(inBase64, value.Kind):
			fields[string(name)] = Typed{value.Kind.String(), base64.StdEncoding.EncodeToString(value.Data)}
		default:
			fields[string(name)] = Typed{value.Kind.String(), value.String()}
		}
	}
	return fields
}

func survivesJSON(v amqp.Value) bool {
	switch v.Kind {
	case amqp.KindBool, amqp.KindVoid:
		return true
	case amqp.KindString:
		return utf8.Valid(v.Data)
	case amqp.KindInt64, amqp.KindSpecInt64:
		n, _ := v.Int()
		return -maxExactInteger <= n && n <= maxExactInteger
	case amqp.KindArray:
		for element := range v.Elements() {
			if !survivesJSON(element) {
				return false
			}
		}
		return true
	case amqp.KindTable:
		for name, field := range amqp.Table(v.Data).All() {
			if !utf8.Valid(name) || !survivesJSON(field) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

// Over gives the table with these fields in place of those with their names.
func (fields TypedFields) Over(table amqp.Table) (amqp.Table, error) {
	names := slices.Sorted(maps.Keys(fields))
	replaced := map[string]bool{}
	var typed amqp.Table
	for _, name := range names {
		if err := CheckShort("a field name", name); err != nil {
			return nil, err
		}
		value, err := fields[name].value()
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		typed = typed.Append(name, value)
		replaced[name] = true
	}
	if typed.Validate() != nil {
		return nil, errors.New("an array or a table is malformed, or nested too deep")
	}
	for name, value := range table.All() {
		if !replaced[string(name)] {
			typed = typed.Append(string(name), value)
		}
	}
	return typed, nil
}

func (t Typed) value() (amqp.Value, error) {
	i := slices.IndexFunc(typedKinds, func(kind amqp.Kind) bool { return kind.String() == t.Type })
	if i < 0 {
		return amqp.Value{}, fmt.Errorf("the type %.40q is not one of %v", t.Type, typedKinds)
	}
	data, err := parseData(typedKinds[i], t.Value)
	if err != nil {
		return amqp.Value{}, fmt.Errorf("%.40q is no value of the type %s", t.Value, t.Type)
	}
	return amqp.Value{Kind: typedKinds[i], Data: data}, nil
}

// parseData gives a value's wire form.
func parseData(kind amqp.Kind, text string) ([]byte, error) {
	lowBytes := func(n uint64, size int) []byte { return binary.BigEndian.AppendUint64(nil, n)[8-size:] }
	switch {
	case signedBytes[kind] > 0:
		n, err := strconv.ParseInt(text, 10, 8*signedBytes[kind])
		return lowBytes(uint64(n), signedBytes[kind]), err
	case unsignedBytes[kind] > 0:
		n, err := strconv.ParseUint(text, 10, 8*unsignedBytes[kind])
		return lowBytes(n, unsignedBytes[kind]), err
	case kind == amqp.KindFloat32:
		f, err := strconv.ParseFloat(text, 32)
		return lowBytes(uint64(math.Float32bits(float32(f))), 4), err
	case kind == amqp.KindFloat64:
		f, err := strconv.ParseFloat(text, 64)
		return lowBytes(math.Float64bits(f), 8), err
	case kind == amqp.KindDecimal:
		digits, scale, err := parseDecimal(text)
		return append([]byte{scale}, lowBytes(uint64(digits), 4)...), err
	default:
		return base64.StdEncoding.DecodeString(text)
	}
}

// parseDecimal reads 314e-2 and 3.14 alike.
func parseDecimal(text string) (digits int64, scale uint8, err error) {
	digitsText, scaleText, hasScale := strings.Cut(text, "e-")
	if !hasScale {
		whole, fraction, _ := strings.Cut(text, ".")
		digitsText, scaleText = whole+fraction, strconv.Itoa(len(fraction))
	}
	digits, digitsErr := strconv.ParseInt(digitsText, 10, 32)
	places, scaleErr := strconv.ParseUint(scaleText, 10, 8)
	return digits, uint8(places), errors.Join(digitsErr, scaleErr)
}
