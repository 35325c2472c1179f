// Package jsontable converts AMQP field tables and message properties to and
// from JSON, and has the loose scalar types that management clients send.
//
// It may import internal/amqp.
package jsontable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// Table is a field table that reads and writes itself as a JSON object.
type Table amqp.Table

// MarshalJSON keeps the order of the fields.
func (t Table) MarshalJSON() ([]byte, error) {
	return AppendValue(nil, amqp.Nested(amqp.Table(t))), nil
}

// UnmarshalJSON sorts the fields by name. It takes a list of pairs too,
// which is how RabbitMQ writes a table in places.
func (t *Table) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(PairsAsObject(data)))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return err
	}
	if tree == nil {
		*t = nil
		return nil
	}
	if _, isObject := tree.(map[string]any); !isObject {
		return fmt.Errorf("a table must be a JSON object, not %.40s", data)
	}
	value, err := toValue(tree, 1)
	*t = value.Data
	return err
}

var errTooDeep = errors.New("a table is nested more than " + strconv.Itoa(amqp.MaxTableDepth) + " deep")

func toValue(tree any, depth int) (amqp.Value, error) {
	switch tree := tree.(type) {
	case string:
		return amqp.String(tree), nil
	case bool:
		return amqp.Bool(tree), nil
	case json.Number:
		return toNumber(tree)
	case []any:
		return toArray(tree, depth)
	case map[string]any:
		return toTable(tree, depth)
	default:
		return amqp.Void(), nil
	}
}

func toNumber(number json.Number) (amqp.Value, error) {
	if n, err := number.Int64(); err == nil {
		return amqp.Int64(n), nil
	}
	f, err := number.Float64()
	if err != nil {
		return amqp.Value{}, fmt.Errorf("the number %.40s is out of range", number)
	}
	return amqp.Float64(f), nil
}

func toArray(list []any, depth int) (amqp.Value, error) {
	if depth > amqp.MaxTableDepth {
		return amqp.Value{}, errTooDeep
	}
	elements := make([]amqp.Value, len(list))
	for i, element := range list {
		var err error
		elements[i], err = toValue(element, depth+1)
		if err != nil {
			return amqp.Value{}, err
		}
	}
	return amqp.Array(elements...), nil
}

func toTable(object map[string]any, depth int) (amqp.Value, error) {
	if depth > amqp.MaxTableDepth {
		return amqp.Value{}, errTooDeep
	}
	var table amqp.Table
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if err := CheckShort("a field name", name); err != nil {
			return amqp.Value{}, err
		}
		value, err := toValue(object[name], depth+1)
		if err != nil {
			return amqp.Value{}, err
		}
		table = table.Append(name, value)
	}
	return amqp.Nested(table), nil
}

// CheckShort refuses text that does not fit an AMQP short string.
func CheckShort(what, text string) error {
	if len(text) > amqp.MaxShortString {
		return fmt.Errorf("%s of %d bytes is longer than the limit of %d", what, len(text), amqp.MaxShortString)
	}
	return nil
}

// AppendValue appends a field value as JSON.
func AppendValue(dst []byte, v amqp.Value) []byte { return appendValue(dst, v, 1) }

func appendValue(dst []byte, v amqp.Value, depth int) []byte {
	if text, ok := v.Text(); ok {
		return AppendString(dst, text)
	}
	if f, ok := v.Float(); ok {
		return appendFloat(dst, f, v.String())
	}
	switch {
	case v.Kind == amqp.KindTable && depth <= amqp.MaxTableDepth:
		dst = append(dst, '{')
		for name, field := range amqp.Table(v.Data).All() {
			dst = append(appendValue(append(AppendString(dst, string(name)), ':'), field, depth+1), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte{','}), '}')
	case v.Kind == amqp.KindArray && depth <= amqp.MaxTableDepth:
		dst = append(dst, '[')
		for element := range v.Elements() {
			dst = append(appendValue(dst, element, depth+1), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte{','}), ']')
	case v.Kind == amqp.KindTable, v.Kind == amqp.KindArray, v.Kind == amqp.KindVoid, v.Kind == 0:
		return append(dst, "null"...)
	default:
		return append(dst, v.String()...) // integers, decimals, timestamps and booleans print as JSON does
	}
}

// appendFloat keeps a whole float apart from an integer: headers exchanges tell them apart.
func appendFloat(dst []byte, f float64, text string) []byte {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return AppendString(dst, text)
	case strings.ContainsAny(text, ".e"):
		return append(dst, text...)
	default:
		return append(append(dst, text...), ".0"...)
	}
}

// AppendString appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(dst, quoted...)
}
