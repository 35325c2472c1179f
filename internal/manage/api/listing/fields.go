// Package listing writes objects and lists of them as JSON, with the columns,
// sorting, filters and pages of RabbitMQ's management API.
//
// It may import internal/amqp and internal/amqp/jsontable.
package listing

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
)

// maxColumns bounds the work that one request can ask for on each object.
const maxColumns = 200

// Absent is the value of a field that an object does not have.
var Absent any = absent{}

type absent struct{}

// Field is one value of an object. A dotted path nests it.
type Field[T any] struct {
	Path string
	Get  func(*T) any
}

// Fields describe an object. Nothing is computed for a field that is not asked for.
type Fields[T any] []Field[T]

// Under moves the fields into a nested object.
func (fields Fields[T]) Under(name string) Fields[T] {
	nested := slices.Clone(fields)
	for i := range nested {
		nested[i].Path = name + "." + nested[i].Path
	}
	return nested
}

// pick gives the fields that a column stands for: those at or below its path,
// or the part of a field table that it names.
func (fields Fields[T]) pick(column string) (picked Fields[T]) {
	for _, f := range fields {
		if f.Path == column || strings.HasPrefix(f.Path, column+".") {
			picked = append(picked, f)
		} else if inner, ok := strings.CutPrefix(column, f.Path+"."); ok && strings.Count(inner, ".") < amqp.MaxTableDepth {
			picked = append(picked, Field[T]{column, func(object *T) any { return descend(f.Get(object), inner) }})
		}
	}
	return picked
}

func descend(value any, path string) any {
	table, _ := value.(amqp.Table)
	var field amqp.Value
	for name := range strings.SplitSeq(path, ".") {
		var found bool
		field, found = table.Get(name)
		if !found {
			return Absent
		}
		table, _ = field.Table()
	}
	return field
}

// shape is the tree of an object's JSON keys.
type shape[T any] struct {
	name     string
	get      func(*T) any // nil for a nested object
	children []*shape[T]
}

func (fields Fields[T]) shape(query url.Values) (*shape[T], error) {
	if list := query.Get("columns"); list != "" {
		if strings.Count(list, ",") >= maxColumns {
			return nil, &Error{"bad_request", "more than " + strconv.Itoa(maxColumns) + " columns"}
		}
		var picked Fields[T]
		for column := range strings.SplitSeq(list, ",") {
			picked = append(picked, fields.pick(strings.TrimSpace(column))...)
		}
		fields = picked
	}
	root := &shape[T]{}
	for _, f := range fields {
		at := root
		for name := range strings.SplitSeq(f.Path, ".") {
			i := slices.IndexFunc(at.children, func(child *shape[T]) bool { return child.name == name })
			if i < 0 {
				i, at.children = len(at.children), append(at.children, &shape[T]{name: name})
			}
			at = at.children[i]
		}
		at.get = f.Get
	}
	return root, nil
}

// append leaves out absent fields, and nested objects that have nothing else.
func (s *shape[T]) append(dst []byte, object *T) []byte {
	dst = append(dst, '{')
	empty := len(dst)
	for _, child := range s.children {
		before := len(dst)
		if before > empty {
			dst = append(dst, ',')
		}
		dst = append(jsontable.AppendString(dst, child.name), ':')
		if child.get == nil {
			start := len(dst)
			dst = child.append(dst, object)
			if len(dst) == start+len("{}") {
				dst = dst[:before]
			}
		} else if value := child.get(object); value == Absent {
			dst = dst[:before]
		} else {
			dst = appendValue(dst, value)
		}
	}
	return append(dst, '}')
}

func appendValue(dst []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return jsontable.AppendString(dst, value)
	case bool:
		return strconv.AppendBool(dst, value)
	case int:
		return strconv.AppendInt(dst, int64(value), 10)
	case int64:
		return strconv.AppendInt(dst, value, 10)
	case float64:
		return jsontable.AppendValue(dst, amqp.Float64(value))
	case amqp.Table:
		return jsontable.AppendValue(dst, amqp.Nested(value))
	case amqp.Value:
		return jsontable.AppendValue(dst, value)
	default:
		encoded, err := json.Marshal(value)
		if err != nil {
			return append(dst, "null"...)
		}
		return append(dst, encoded...)
	}
}

// Object encodes one object with the columns that the query asks for.
func (fields Fields[T]) Object(query url.Values, object *T) (json.RawMessage, error) {
	shape, err := fields.shape(query)
	if err != nil {
		return nil, err
	}
	return shape.append(nil, object), nil
}

// All encodes a short list with every field, for use as the value of a field.
func (fields Fields[T]) All(objects []T) json.RawMessage {
	shape, _ := fields.shape(nil) // only a query can be wrong
	list := []byte{'['}
	for i := range objects {
		if i > 0 {
			list = append(list, ',')
		}
		list = shape.append(list, &objects[i])
	}
	return append(list, ']')
}
