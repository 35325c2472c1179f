package queue

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Sources are the tables that a queue's settings come from, already checked.
type Sources struct {
	Type                              command.QueueType
	Arguments, Policy, OperatorPolicy amqp.Table
}

// Value picks a setting by RabbitMQ's precedence, and is the only place that
// knows it. Of limits the lowest wins. Otherwise the argument does, then the
// operator's policy. The value has no Kind if nothing sets it.
func (from Sources) Value(name string) amqp.Value {
	var argument amqp.Value
	if len(from.Arguments) > 0 {
		argument, _ = from.Arguments.Get("x-" + name)
	}
	operator, _ := from.OperatorPolicy.Get(name)
	policy, _ := from.Policy.Get(name)
	candidates := [...]amqp.Value{argument, operator, policy}
	if name == "overflow" && from.Type == command.Quorum { // there, RabbitMQ lets the policy win
		candidates = [...]amqp.Value{operator, policy, argument}
	}
	var best amqp.Value
	for _, value := range candidates {
		if value.Kind != 0 && (best.Kind == 0 || isTighter(name, value, best)) {
			best = value
		}
	}
	return best
}

// isTighter tells whether a value of a setting is a lower limit than another, which may be no limit.
func isTighter(name string, value, than amqp.Value) bool {
	limit, other := limitOf(name, value), limitOf(name, than)
	return limit != Unlimited && (other == Unlimited || limit < other)
}

// limitOf is Unlimited for a value that is no limit, and for any value of a setting that is none.
func limitOf(name string, value amqp.Value) int64 {
	switch name {
	case "consumer-timeout":
		return int64(AckTimeout(value))
	case "max-age":
		if age, err := ParseAge(value); err == nil {
			return int64(age)
		}
	case "message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit", "max-priority",
		"max-in-memory-length", "max-in-memory-bytes", "queue-version", "target-group-size":
		if n, isInteger := value.Int(); isInteger && n >= 0 {
			return n
		}
	}
	return Unlimited
}

func (from Sources) limit(name string) int64 { return limitOf(name, from.Value(name)) }

// number is 0 for a setting that nothing sets.
func (from Sources) number(name string) int64 {
	n, _ := from.Value(name).Int()
	return n
}

// EffectivePolicy merges the two policies, and leaves the arguments out.
func (from Sources) EffectivePolicy() (merged amqp.Table) {
	from.Arguments = nil
	for key := range from.Policy.Merge(nil, from.OperatorPolicy).All() {
		merged = merged.Append(string(key), from.Value(string(key)))
	}
	return merged
}

// SourcesOf gives those of a queue that a view describes.
func SourcesOf(q *command.QueueInfo) Sources {
	from := Sources{Type: q.Type, Arguments: q.Arguments}
	if q.Policy != nil {
		from.Policy = q.Policy.Definition
	}
	if q.OperatorPolicy != nil {
		from.OperatorPolicy = q.OperatorPolicy.Definition
	}
	return from
}
