package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// comparedArguments are those in which a redeclare of an exchange may not differ.
var comparedArguments = []string{
	"alternate-exchange", "x-delayed-type", "hash-header", "hash-property", "x-message-deduplication", "x-cache-size", "x-cache-ttl",
}

func (x *exchange) kind() routing.Kind { return routing.KindOf(x.Type, x.Arguments) }

func (d *destination) name() string {
	if d.queue != nil {
		return routing.DestinationName(d.queue.Name, false)
	}
	return routing.DestinationName(d.exchange.Name, true)
}

// indexFor makes an exchange's empty index, or reports that it has no known type.
func indexFor(x command.Exchange) (routing.Index[*destination], bool) {
	switch kind := routing.KindOf(x.Type, x.Arguments); {
	case kind == routing.ConsistentHash:
		return routing.Hashed(x.Arguments, (*destination).name), true
	case string(kind) != x.Type:
		return routing.NewIndex[*destination](kind)
	default:
		return newIndex(x)
	}
}

func checkExchangeType(x command.Exchange, description string) *amqp.Error {
	switch _, known := indexFor(x); {
	case known:
	case x.Type == routing.DelayedType:
		return invalidArgument("x-delayed-type", description, "it must name the type of exchange to route as, such as direct")
	default:
		return amqp.ChannelError(amqp.PreconditionFailed, "unknown exchange type '%s'", x.Type)
	}
	if name, err := queue.CheckWindowArguments(x.Arguments); err != nil {
		return invalidArgument(name, description, err.Error())
	}
	if _, sized := x.Arguments.Get("x-cache-size"); !sized && x.Type == routing.DeduplicatingType {
		return invalidArgument("x-cache-size", description, "this type of exchange needs it")
	}
	if value, _ := x.Arguments.Get("x-delayed-type"); x.Type == routing.DelayedType && string(value.Data) == routing.DeduplicatingType {
		return invalidArgument("x-delayed-type", description, "give fanout, and set x-message-deduplication to true")
	}
	if routing.KindOf(x.Type, x.Arguments) == routing.ConsistentHash {
		return checkHashArguments(x.Arguments, description)
	}
	return nil
}

func checkHashArguments(arguments amqp.Table, description string) *amqp.Error {
	header, hasHeader := arguments.Get("hash-header")
	property, hasProperty := arguments.Get("hash-property")
	switch {
	case hasHeader && hasProperty:
		return invalidArgument("hash-property", description, "it cannot be given with hash-header")
	case hasHeader && (header.Kind != amqp.KindString || len(header.Data) == 0):
		return invalidArgument("hash-header", description, "expected the name of a header")
	case hasProperty && !slices.Contains(routing.HashProperties, string(property.Data)):
		return invalidArgument("hash-property", description, fmt.Sprintf("%s is not one of %s", property, strings.Join(routing.HashProperties, ", ")))
	}
	return nil
}
