package amqp10

import (
	"bytes"
	"encoding/hex"
)

// The starts of the addresses that name a queue, and an exchange with its key.
const (
	QueuePrefix    = "/queues/"
	ExchangePrefix = "/exchanges/"
)

// AppendEscaped percent-encodes all but the unreserved characters of a URI.
func AppendEscaped(dst, name []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range name {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '.', c == '_', c == '~':
			dst = append(dst, c)
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&0xf])
		}
	}
	return dst
}

// Unescape undoes percent-encoding. It copies only a text that has some.
func Unescape(text []byte) (name []byte, ok bool) {
	for {
		before, after, found := bytes.Cut(text, []byte("%"))
		switch {
		case !found && name == nil:
			return text, true
		case !found:
			return append(name, text...), true
		case len(after) < 2:
			return nil, false
		}
		var err error
		name, err = hex.AppendDecode(append(name, before...), after[:2])
		if err != nil {
			return nil, false
		}
		text = after[2:]
	}
}

// QueueAddress is the address of a queue.
func QueueAddress(name string) string {
	return string(AppendEscaped([]byte(QueuePrefix), []byte(name)))
}
