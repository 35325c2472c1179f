package stomp

import (
	"strconv"
	"strings"
)

// maxIDBytes bounds the names that a client gives its receipts, subscriptions and transactions.
const maxIDBytes = 1024

// frame is a command and its headers, of which no two have one name.
type frame struct {
	command string
	headers []header
}

type header struct{ name, value string }

func (f *frame) lookUp(name string) (value string, given bool) {
	for _, h := range f.headers {
		if h.name == name {
			return h.value, true
		}
	}
	return "", false
}

func (f *frame) get(name string) string {
	value, _ := f.lookUp(name)
	return value
}

func (f *frame) require(name string) (string, error) {
	value, given := f.lookUp(name)
	if !given {
		return "", invalid("%s needs the header '%s'", f.command, name)
	}
	return value, nil
}

// id returns a copy, so that keeping it does not keep the whole frame.
func (f *frame) id(name string) (id string, given bool, err error) {
	value, given := f.lookUp(name)
	if len(value) > maxIDBytes {
		return "", false, invalid("the header '%s' is longer than %d bytes", name, maxIDBytes)
	}
	return strings.Clone(value), given, nil
}

// flag takes any letter case, as Python's clients write True.
func (f *frame) flag(name string, otherwise bool) (bool, error) {
	value, given := f.lookUp(name)
	if !given {
		return otherwise, nil
	}
	return header{name, value}.flag()
}

func (h header) flag() (bool, error) {
	yes, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(h.value)))
	if err != nil {
		return false, h.unlike("true or false")
	}
	return yes, nil
}

func (h header) number(lowest, highest int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(h.value), 10, 64)
	if err != nil || n < lowest || n > highest {
		return 0, h.unlike("a whole number from " + strconv.FormatInt(lowest, 10) + " to " + strconv.FormatInt(highest, 10))
	}
	return n, nil
}

func (h header) unlike(expected string) error {
	return invalid("the header '%s' is %.100q: expected %s", h.name, h.value, expected)
}

// appendHeader leaves out a header that the version cannot carry. A NUL would
// end the frame for many clients, and let a publisher forge the next one.
func appendHeader[Name, Value string | []byte](dst []byte, v version, name Name, value Value) []byte {
	if len(name) == 0 || contains(name, 0) || contains(value, 0) || v == v10 && contains(name, ':') {
		return dst
	}
	dst = append(appendEscaped(dst, v, name), ':')
	return append(appendEscaped(dst, v, value), '\n')
}

func contains[Text string | []byte](text Text, b byte) bool {
	for i := range len(text) {
		if text[i] == b {
			return true
		}
	}
	return false
}

// appendEscaped escapes a line feed even in 1.0, which has no other way to keep it in its line.
func appendEscaped[Text string | []byte](dst []byte, v version, text Text) []byte {
	for i := range len(text) {
		switch b := text[i]; {
		case b == '\n':
			dst = append(dst, `\n`...)
		case b == ':' && v >= v11:
			dst = append(dst, `\c`...)
		case b == '\\' && v >= v11:
			dst = append(dst, `\\`...)
		case b == '\r' && v >= v12:
			dst = append(dst, `\r`...)
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

// unescape reports false for an escape that STOMP does not define.
func unescape(text string) (string, bool) {
	if !strings.Contains(text, `\`) {
		return text, true
	}
	plain := make([]byte, 0, len(text))
	for {
		before, after, found := strings.Cut(text, `\`)
		plain = append(plain, before...)
		if !found {
			return string(plain), true
		}
		if after == "" {
			return "", false
		}
		escape := strings.IndexByte(`nrc\`, after[0])
		if escape < 0 {
			return "", false
		}
		plain = append(plain, "\n\r:\\"[escape])
		text = after[1:]
	}
}

// lengthHeader is the last header of each frame with a body that the server writes.
const lengthHeader = "content-length:"

// appendLength ends the headers of a frame with a body.
func appendLength(dst []byte, bodyBytes uint64) []byte {
	dst = strconv.AppendUint(append(dst, lengthHeader...), bodyBytes, 10)
	return append(dst, "\n\n"...)
}
