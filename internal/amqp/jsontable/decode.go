package jsontable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotJSON is wrapped by the errors for text that is not JSON at all. Its
// text is RabbitMQ's reason for that.
var ErrNotJSON = errors.New("not_json")

// Decode reads a JSON document as people save it, with or without a byte order mark.
func Decode(data []byte, into any) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return fmt.Errorf("%w: the text is neither UTF-8 nor UTF-16 with a byte order mark", ErrNotJSON)
	}
	err = json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%w: line %d: %w", ErrNotJSON, 1+bytes.Count(data[:syntax.Offset], []byte{'\n'}), err)
	}
	return Reword(err)
}

// Reword takes Go's type names out of an error from package json.
func Reword(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	wanted := "an object"
	switch mismatch.Type.Kind() {
	case reflect.String:
		wanted = "a string"
	case reflect.Slice:
		wanted = "a list"
	default:
	}
	if mismatch.Field == "" {
		return fmt.Errorf("expected %s, not a JSON %s", wanted, mismatch.Value)
	}
	return fmt.Errorf("%q must be %s, not a JSON %s", strings.ToLower(mismatch.Field), wanted, mismatch.Value)
}
