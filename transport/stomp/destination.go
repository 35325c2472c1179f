package stomp

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/amqp"
)

// destinationKind is a destination's prefix.
type destinationKind string

const (
	toQueue      destinationKind = "/queue/"     // declared on first use
	toAMQQueue   destinationKind = "/amq/queue/" // must exist
	toTopic      destinationKind = "/topic/"
	toExchange   destinationKind = "/exchange/"
	toTempQueue  destinationKind = "/temp-queue/"  // only in reply-to
	toReplyQueue destinationKind = "/reply-queue/" // what reply-to has become for the receiver
)

var destinationKinds = []destinationKind{toQueue, toAMQQueue, toTopic, toExchange, toTempQueue, toReplyQueue}

const topicExchange = "amq.topic"

// destination has an empty exchange if its key is a queue's name.
type destination struct {
	kind          destinationKind
	exchange, key string
}

func kindOf(text string) (kind destinationKind, rest string, found bool) {
	for _, kind := range destinationKinds {
		if rest, found := strings.CutPrefix(text, string(kind)); found {
			return kind, rest, true
		}
	}
	return toQueue, text, false // as in RabbitMQ, a bare name is a queue's
}

func destinationOf(f *frame) (destination, error) {
	text, err := f.require("destination")
	if err != nil {
		return destination{}, err
	}
	refuse := func(why string) (destination, error) {
		return destination{}, invalid("%.300q is not a valid destination for %s: %s", text, f.command, why)
	}
	kind, rest, prefixed := kindOf(text)
	d := destination{kind: kind, key: rest}
	switch kind {
	case toTopic:
		d.exchange = topicExchange
	case toExchange:
		d.exchange, d.key, _ = strings.Cut(rest, "/")
	}
	switch {
	case !prefixed && strings.HasPrefix(text, "/"):
		return refuse("it must start with /queue/, /amq/queue/, /topic/ or /exchange/")
	case kind == toTempQueue || kind == toReplyQueue && f.command != "SEND":
		return refuse("to get replies, name a /temp-queue/ in the reply-to of a SEND")
	case kind == toExchange && d.exchange == "" || kind != toExchange && d.key == "":
		return refuse("the name is empty")
	case prefixed && kind != toReplyQueue && strings.Contains(d.key, "/"):
		return refuse("write a slash in a name as %2F, and separate the words of a topic by dots")
	case !utf8.ValidString(text):
		return refuse("it is not UTF-8")
	}
	if kind != toReplyQueue {
		d.exchange, d.key = strings.ReplaceAll(d.exchange, "%2F", "/"), strings.ReplaceAll(d.key, "%2F", "/")
	}
	if max(len(d.exchange), len(d.key)) > amqp.MaxShortString {
		return refuse("names and keys are limited to 255 bytes")
	}
	return d, nil
}

// appendDestination writes where a message was sent, so that a SEND there goes the same way.
func appendDestination(dst, exchange, key []byte) []byte {
	switch {
	case len(exchange) == 0:
		dst = append(dst, toQueue...)
	case string(exchange) == topicExchange && len(key) > 0:
		dst = append(dst, toTopic...)
	default:
		dst = appendName(append(dst, toExchange...), exchange)
		if len(key) > 0 {
			dst = append(dst, '/')
		}
	}
	return appendName(dst, key)
}

func appendName(dst, name []byte) []byte {
	if bytes.ContainsAny(name, "/\x00") {
		name = bytes.ReplaceAll(bytes.ReplaceAll(name, []byte("/"), []byte("%2F")), []byte{0}, []byte("%00"))
	}
	return append(dst, name...)
}
