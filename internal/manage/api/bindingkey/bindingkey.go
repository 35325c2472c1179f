// Package bindingkey computes a binding's properties_key as RabbitMQ does.
// Terraform keeps these keys in its state, so they must agree to the byte.
//
// It may import internal/amqp.
package bindingkey

import (
	"encoding/base64"
	"encoding/binary"
	"net/url"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// Of gives the form-encoded routing key, and "~" and a hash if there are arguments.
func Of(routingKey string, arguments amqp.Table) string {
	switch {
	case len(arguments) > 0:
		return Escape(routingKey) + "~" + digest(arguments)
	case routingKey == "":
		return "~"
	default:
		return Escape(routingKey)
	}
}

// Names tells whether key stands for a binding, however much of it a client left unescaped.
func Names(key, routingKey string, arguments amqp.Table) bool {
	encoded, hash, _ := strings.Cut(key, "~")
	if decoded, err := url.QueryUnescape(encoded); err != nil || decoded != routingKey {
		return false
	}
	if len(arguments) == 0 {
		return hash == ""
	}
	return hash == digest(arguments)
}

// Escape form-encodes text, "~" included.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "~", "%7E") }

func digest(arguments amqp.Table) string {
	var h termHash
	h.table(sorted(arguments))
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(h)))
}
