// Package filter has the filter expressions of AMQP 1.0: on properties, on
// application properties, and in SQL. Matching takes time in proportion to the
// sizes of the expression and the message.
//
// It may import internal/amqp10.
package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	proto "github.com/warren-broker/warren/internal/amqp10"
)

// The limits on filters.
const (
	MaxPerLink   = 8
	MaxFields    = 16   // of a filter on properties or application properties
	MaxSQLLength = 4096 // characters
	MaxSQLTokens = 200
)

// Filter is a condition on a message.
type Filter struct{ expression expression }

// message is what expressions can look at.
type message struct {
	header, annotations, properties, application proto.Value
	nowMillis                                    int64
}

// expression gives null for what is unknown.
type expression func(*message) value

// Match tells whether the sections before a message's body pass all the filters.
func Match(filters []Filter, head []byte, nowMillis int64) bool {
	m := message{nowMillis: nowMillis}
	for section, rest, ok := proto.ReadValue(head); ok; section, rest, ok = proto.ReadValue(rest) {
		switch kind, content := section.Type(); kind {
		case proto.HeaderType:
			m.header = content
		case proto.MessageAnnotationsType:
			m.annotations = content
		case proto.PropertiesType:
			m.properties = content
		case proto.ApplicationPropertiesType:
			m.application = content
		}
	}
	return !slices.ContainsFunc(filters, func(f Filter) bool { return f.expression(&m) != true })
}

var headerFields = []string{"durable", "priority", "ttl", "first-acquirer", "delivery-count"}

const defaultPriority = int64(4)

func headerField(name string) (expression, error) {
	index := slices.Index(headerFields, strings.ReplaceAll(name, "_", "-"))
	if index < 0 {
		return nil, fmt.Errorf("the header has no field '%.50s'", name)
	}
	return func(m *message) value {
		field := m.header.At(index)
		if field.IsNull() && name == "priority" {
			return defaultPriority
		}
		return valueOf(field)
	}, nil
}

func propertyField(name string) (expression, error) {
	index := slices.Index(proto.PropertyNames, strings.ReplaceAll(name, "_", "-"))
	if index < 0 {
		return nil, fmt.Errorf("the properties have no field '%.50s'", name)
	}
	return func(m *message) value { return valueOf(m.properties.At(index)) }, nil
}

func applicationField(name string) (expression, error) {
	return func(m *message) value { return valueOf(m.application.Get(name)) }, nil
}

func annotationField(name string) (expression, error) {
	return func(m *message) value { return valueOf(m.annotations.Get(name)) }, nil
}

// Properties makes the filter amqp:properties-filter from its map.
func Properties(fields proto.Value) (Filter, error) { return allOf(fields, propertyField) }

// ApplicationProperties makes the filter amqp:application-properties-filter from its map.
func ApplicationProperties(fields proto.Value) (Filter, error) {
	return allOf(fields, applicationField)
}

func allOf(fields proto.Value, lookUp func(name string) (expression, error)) (Filter, error) {
	if fields.Kind() != proto.KindMap {
		return Filter{}, errors.New("expected a map")
	}
	if fields.Len() > MaxFields {
		return Filter{}, fmt.Errorf("it has %d fields, more than the maximum (%d)", fields.Len(), MaxFields)
	}
	all := constant(true)
	for key, reference := range fields.Entries() {
		field, err := lookUp(key.Text())
		if err != nil {
			return Filter{}, err
		}
		if reference.Kind() >= proto.KindList {
			return Filter{}, fmt.Errorf("the value of '%.50s' is not of a simple type", key.Text())
		}
		matches := matcher(valueOf(reference))
		all = logical(all, func(m *message) value { return matches(field(m)) }, false)
	}
	return Filter{all}, nil
}

// matcher follows the standard: null matches anything, and a text may start with a modifier.
func matcher(reference value) func(value) bool {
	text, _ := reference.(string)
	switch {
	case reference == nil:
		return func(value) bool { return true }
	case strings.HasPrefix(text, "&p:"):
		return textMatcher(strings.HasPrefix, text[3:])
	case strings.HasPrefix(text, "&s:"):
		return textMatcher(strings.HasSuffix, text[3:])
	case strings.HasPrefix(text, "&&"):
		reference = text[1:]
	}
	return func(v value) bool { return compare("=", v, reference) == true }
}

func textMatcher(has func(text, part string) bool, part string) func(value) bool {
	return func(v value) bool {
		text, isText := v.(string)
		return isText && has(text, part)
	}
}
