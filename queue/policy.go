package queue

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// foreignKeys are those that RabbitMQ does not support on a type of queue. A
// policy that has one passes over the queue, and the next policy gets its turn.
var foreignKeys = [command.QueueTypes][]string{
	command.Classic: {
		"delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size",
		"max-age", "stream-max-segment-size-bytes", "initial-cluster-size",
	},
	command.Quorum: {"queue-mode", "queue-master-locator", "max-age", "stream-max-segment-size-bytes", "initial-cluster-size"},
	command.Stream: {
		"message-ttl", "expires", "max-length", "overflow", "dead-letter-exchange", "dead-letter-routing-key",
		"delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size",
		"queue-mode", "queue-master-locator",
	},
}

// retryKeys are unknown to RabbitMQ 4.2, so a policy that has one was written for Warren.
var retryKeys = []string{"delayed-retry-type", "delayed-retry-min", "delayed-retry-max"}

// storageKeys are the foreign keys that only tune storage.
var storageKeys = [command.QueueTypes][]string{
	command.Classic: {"max-in-memory-length", "max-in-memory-bytes", "target-group-size", "initial-cluster-size"},
	command.Quorum:  {"queue-mode", "queue-master-locator", "initial-cluster-size"},
}

// Applies tells whether a policy's keys let it apply to a type of queue.
func Applies(kind command.QueueType, definition amqp.Table) bool {
	if setsAny(definition, retryKeys) {
		return Usable(kind, definition)
	}
	return !setsAny(definition, foreignKeys[kind])
}

// Usable tells whether a type of queue has a use for every key of a policy,
// whether or not RabbitMQ's would.
func Usable(kind command.QueueType, definition amqp.Table) bool {
	for key := range definition.All() {
		if s, known := findSetting(string(key)); known && !s.suits(kind) {
			return false
		}
	}
	return !setsAny(definition, storageKeys[kind])
}

func setsAny(definition amqp.Table, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		_, found := definition.Get(key)
		return found
	})
}

// LengthLimits keeps only those keys of a definition.
func LengthLimits(definition amqp.Table) (limits amqp.Table) {
	for _, key := range []string{"max-length", "max-length-bytes"} {
		if value, found := definition.Get(key); found {
			limits = limits.Append(key, value)
		}
	}
	return limits
}
