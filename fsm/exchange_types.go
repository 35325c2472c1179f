package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// comparedArguments are those in which a redeclare of an exchange may not differ.
var comparedArguments = []string{
	"alternate-exchange", "x-delayed-type", "hash-header", "hash-property", "x-message-deduplication", "x-cache-size", "x-cache-ttl",
}

// IsExchangeArgument tells whether some type of exchange has a use for an argument.
func IsExchangeArgument(name string) bool { return slices.Contains(comparedArguments, name) }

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
	case kind == routing.LocalRandom:
		return routing.AtRandom((*destination).name), true
	case x.Type == command.RelayType:
		return newRelayIndex(x.Arguments), true
	default:
		return routing.NewIndex[*destination](kind)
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
		if name, err := routing.CheckHashArguments(x.Arguments); err != nil {
			return invalidArgument(name, description, err.Error())
		}
	}
	return nil
}
