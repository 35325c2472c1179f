package amqp

import (
	"fmt"
	"strconv"
)

// String shows the value for people: a string as it is, and strings within
// arrays and tables in quotes.
func (v Value) String() string {
	if text, ok := v.Text(); ok {
		return text
	}
	return string(v.appendText(nil, 1))
}

// String shows the table for people, as {name: "text", count: 1}.
func (t Table) String() string { return Nested(t).String() }

func (v Value) appendText(dst []byte, depth int) []byte {
	if text, ok := v.Text(); ok {
		return strconv.AppendQuote(dst, text)
	}
	if n, ok := v.Int(); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	if f, ok := v.Float(); ok {
		return strconv.AppendFloat(dst, f, 'g', -1, 8*len(v.Data))
	}
	if b, ok := v.Bool(); ok {
		return strconv.AppendBool(dst, b)
	}
	if seconds, ok := v.Timestamp(); ok {
		return strconv.AppendUint(dst, seconds, 10)
	}
	if digits, scale, ok := v.Decimal(); ok {
		return fmt.Appendf(dst, "%de-%d", digits, scale)
	}
	switch {
	case v.Kind != KindArray && v.Kind != KindTable:
		return append(dst, "void"...)
	case depth > MaxTableDepth:
		return append(dst, "..."...)
	case v.Kind == KindArray:
		return v.appendArrayText(dst, depth)
	default:
		return Table(v.Data).appendText(dst, depth)
	}
}

func (v Value) appendArrayText(dst []byte, depth int) []byte {
	dst = append(dst, '[')
	separator := ""
	for element := range v.Elements() {
		dst = element.appendText(append(dst, separator...), depth+1)
		separator = ", "
	}
	return append(dst, ']')
}

func (t Table) appendText(dst []byte, depth int) []byte {
	dst = append(dst, '{')
	separator := ""
	for name, value := range t.All() {
		dst = value.appendText(fmt.Appendf(dst, "%s%s: ", separator, name), depth+1)
		separator = ", "
	}
	return append(dst, '}')
}
