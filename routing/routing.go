// Package routing finds the bindings of one exchange that a message matches, and
// explains why a binding does or does not match.
//
// It is pure, and may import only internal/amqp.
package routing

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
)

// Kind is an exchange type.
type Kind string

// The exchange types, by their names in exchange.declare.
const (
	Direct  Kind = "direct"
	Fanout  Kind = "fanout"
	Topic   Kind = "topic"
	Headers Kind = "headers"

	ConsistentHash Kind = "x-consistent-hash"
	LocalRandom    Kind = "x-local-random" // every queue is local to every node
)

// The exchange types that route as one of the kinds does.
const (
	DelayedType       = "x-delayed-message"
	DeduplicatingType = "x-message-deduplication"
)

// KindOf tells how an exchange of a type, with some arguments, routes.
func KindOf(exchangeType string, arguments amqp.Table) Kind {
	if exchangeType == DelayedType {
		value, _ := arguments.Get("x-delayed-type")
		exchangeType, _ = value.Text()
	}
	if exchangeType == DeduplicatingType {
		return Fanout
	}
	return Kind(exchangeType)
}

// Message is the part of a message that routing looks at.
type Message struct {
	Keys       [][]byte // the routing key, then those of CC and BCC
	Headers    amqp.Table
	Properties []byte // in wire form; only a consistent hash may need them
	Seed       uint64 // differs between messages, and is the same on every replica
}

// Index holds the bindings of one exchange. It is for one goroutine at a time,
// Match included. It keeps no reference to arguments or messages.
type Index[T comparable] interface {
	// Add records a binding that CheckBinding accepts. A target may have many
	// bindings, but no two with the same key and canonical arguments.
	Add(key string, arguments amqp.Table, target T)
	// Remove forgets a binding that was added with the same key and equivalent arguments.
	Remove(key string, arguments amqp.Table, target T)
	// Match appends the targets that m reaches. A target may appear once for each
	// of its bindings, and the order differs between replicas: sort before use.
	Match(m *Message, out []T) []T
}

// NewIndex makes an empty index, or reports that it does not know the kind.
// That of a ConsistentHash comes from Hashed, and that of a LocalRandom from AtRandom.
func NewIndex[T comparable](kind Kind) (Index[T], bool) {
	switch kind {
	case Direct:
		return new(directIndex[T]), true
	case Fanout:
		return new(fanoutIndex[T]), true
	case Topic:
		return new(topicIndex[T]), true
	case Headers:
		return new(headersIndex[T]), true
	default:
		return nil, false
	}
}

// CheckBinding refuses a binding that an exchange of this kind cannot hold.
func CheckBinding(kind Kind, key string, arguments amqp.Table) *amqp.Error {
	if len(key) > amqp.MaxShortString {
		return amqp.ChannelError(amqp.PreconditionFailed,
			"binding key of %d bytes is longer than the limit of %d", len(key), amqp.MaxShortString)
	}
	var err *amqp.Error
	switch kind {
	case Headers:
		_, err = parseMatchMode(arguments)
	case ConsistentHash:
		_, err = parseWeight(key)
	}
	return err
}

// Explain judges one binding without an index, and gives the reason as a sentence for an operator.
func Explain(kind Kind, key string, arguments amqp.Table, m *Message) (matches bool, reason string) {
	switch kind {
	case Direct:
		return explainKeys(key, m, explainDirect)
	case Fanout:
		return true, "A fanout exchange sends every message along every binding."
	case LocalRandom:
		return true, "This type of exchange sends each message along one of its bindings, picked at random."
	case Topic:
		return explainKeys(key, m, explainTopic)
	case Headers:
		return explainHeaders(arguments, m.Headers)
	default:
		return false, fmt.Sprintf("There is no exchange type %q.", kind)
	}
}

// explainKeys tries each of the message's keys. If none matches, the reason is the routing key's.
func explainKeys(bindingKey string, m *Message, explain func(bindingKey, key string) (bool, string)) (bool, string) {
	if len(m.Keys) == 0 {
		return false, "The message has no routing key."
	}
	matches, reason := explain(bindingKey, string(m.Keys[0]))
	if matches || len(m.Keys) == 1 {
		return matches, reason
	}
	for _, key := range m.Keys[1:] {
		if copyMatches, copyReason := explain(bindingKey, string(key)); copyMatches {
			return true, copyReason + " That key comes from the CC or BCC header."
		}
	}
	return false, reason + " No CC or BCC key matches either."
}
