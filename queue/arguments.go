package queue

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// MaxSpanMillis bounds every time to live, as in RabbitMQ: ten years.
const MaxSpanMillis = 315_360_000_000

// maxWindowKeys bounds x-cache-size.
const maxWindowKeys = 10_000_000

// UndefinedType stands for no x-queue-type in definitions that RabbitMQ exports.
const UndefinedType = "undefined"

// use tells where a setting may stand, besides a queue's arguments.
type use uint16

const (
	inPolicy use = 1 << iota
	inOperatorPolicy
	notAnArgument
	notCompared // a redeclare may differ in it
	unchecked   // as an argument: RabbitMQ takes any value, and ignores what it cannot use

	queuesOnly // a stream has no use for it
	streamsOnly
	ofExchanges // as well

	inAnyPolicy = inPolicy | inOperatorPolicy
)

// setting is a queue argument without its "x-", or a policy key.
type setting struct {
	name  string
	use   use
	check func(amqp.Value) error
}

// settings includes those that tune RabbitMQ's storage and placement. They are
// checked and compared as there, and have no effect.
var settings = []setting{
	{"message-ttl", inAnyPolicy | queuesOnly, integer(0, MaxSpanMillis)},
	{"expires", inAnyPolicy | queuesOnly, integer(1, MaxSpanMillis)},
	{"max-length", inAnyPolicy | queuesOnly, integer(0, math.MaxInt64)},
	{"max-length-bytes", inAnyPolicy, integer(0, math.MaxInt64)},
	{"overflow", inAnyPolicy | queuesOnly, oneOf("drop-head", "reject-publish", "reject-publish-dlx")},
	{"delivery-limit", inAnyPolicy | queuesOnly | unchecked, integer(math.MinInt64, math.MaxInt64)},
	{"dead-letter-exchange", inPolicy | queuesOnly, shortText},
	{"dead-letter-routing-key", inPolicy | queuesOnly, shortText},
	{"dead-letter-strategy", inPolicy | queuesOnly, oneOf("at-most-once", "at-least-once")},
	{"consumer-timeout", inPolicy | notCompared | unchecked, integer(0, math.MaxInt64)},
	{"max-priority", queuesOnly, integer(0, 255)},
	{"single-active-consumer", queuesOnly, boolean},
	{"queue-type", notCompared, oneOf("classic", "quorum", "stream", UndefinedType)},
	{"delayed-retry-type", inPolicy | queuesOnly, oneOf("disabled", "failed", "returned", "all")},
	{"delayed-retry-min", inPolicy | queuesOnly, integer(1, MaxSpanMillis)},
	{"delayed-retry-max", inPolicy | queuesOnly, integer(1, MaxSpanMillis)},
	{"message-deduplication", inPolicy | ofExchanges, boolean},
	{"cache-size", inPolicy | ofExchanges, integer(1, maxWindowKeys)},
	{"cache-ttl", inPolicy | ofExchanges, integer(1, MaxSpanMillis)},
	{"max-age", inPolicy | streamsOnly, func(v amqp.Value) error { _, err := ParseAge(v); return err }},

	{"queue-mode", inPolicy, oneOf("default", "lazy")},
	{"queue-version", inAnyPolicy, integer(1, 2)},
	{"max-in-memory-length", inAnyPolicy, integer(0, math.MaxInt64)},
	{"max-in-memory-bytes", inAnyPolicy, integer(0, math.MaxInt64)},
	{"queue-leader-locator", inPolicy, oneOf("client-local", "balanced", "random", "least-leaders", "min-masters")},
	{"queue-master-locator", inPolicy | notCompared | unchecked, oneOf("client-local", "balanced", "random", "min-masters")},
	{"quorum-initial-group-size", 0, integer(1, math.MaxInt64)},
	{"initial-cluster-size", inPolicy, integer(1, math.MaxInt64)},
	{"stream-max-segment-size-bytes", inPolicy | streamsOnly, integer(0, math.MaxInt64)},
	{"stream-filter-size-bytes", inPolicy | streamsOnly, integer(16, 255)},
	{"target-group-size", inAnyPolicy | notAnArgument, integer(1, math.MaxInt64)},
}

func integer(lowest, highest int64) func(amqp.Value) error {
	return func(v amqp.Value) error {
		switch n, ok := v.Int(); {
		case !ok:
			return fmt.Errorf("expected an integer, got %s of type '%s'", v, v.Kind)
		case n < lowest:
			return fmt.Errorf("%d is less than %d", n, lowest)
		case n > highest:
			return fmt.Errorf("%d is more than %d", n, highest)
		}
		return nil
	}
}

func oneOf(choices ...string) func(amqp.Value) error {
	return func(v amqp.Value) error {
		if text, ok := v.Text(); !ok || !slices.Contains(choices, text) {
			return fmt.Errorf("%s is not one of %s", v, strings.Join(choices, ", "))
		}
		return nil
	}
}

func shortText(v amqp.Value) error {
	switch text, ok := v.Text(); {
	case !ok:
		return fmt.Errorf("expected a string, got %s of type '%s'", v, v.Kind)
	case len(text) > amqp.MaxShortString:
		return fmt.Errorf("%d bytes are more than %d", len(text), amqp.MaxShortString)
	}
	return nil
}

func boolean(v amqp.Value) error {
	if _, ok := v.Bool(); !ok {
		return fmt.Errorf("expected a boolean, got %s of type '%s'", v, v.Kind)
	}
	return nil
}

// ParseAge reads a span such as 7D.
func ParseAge(v amqp.Value) (command.Millis, error) {
	const day = 24 * 60 * 60
	seconds := map[byte]uint64{'Y': 365 * day, 'M': 30 * day, 'D': day, 'h': 60 * 60, 'm': 60, 's': 1}
	if text, _ := v.Text(); text != "" {
		count, err := strconv.ParseUint(text[:len(text)-1], 10, 32)
		switch span := count * seconds[text[len(text)-1]]; {
		case err != nil || span == 0:
		case span > MaxSpanMillis/1000:
			return 0, fmt.Errorf("%s is more than ten years", v)
		default:
			return command.Millis(span * 1000), nil
		}
	}
	return 0, fmt.Errorf("%s is not a positive integer followed by one of Y, M, D, h, m and s", v)
}

func (s setting) suits(kind command.QueueType) bool {
	if kind == command.Stream {
		return s.use&queuesOnly == 0
	}
	return s.use&streamsOnly == 0
}

func findSetting(name string) (setting, bool) {
	i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name })
	if i < 0 {
		return setting{}, false
	}
	return settings[i], true
}

// IsArgument tells whether a name, with its "x-", is one of a queue's known arguments.
func IsArgument(name string) bool {
	bare, prefixed := strings.CutPrefix(name, "x-")
	s, known := findSetting(bare)
	return prefixed && known && s.use&notAnArgument == 0
}

// CheckArguments names the first argument of a declare that is wrong, and says
// why. Unknown arguments pass.
func CheckArguments(kind command.QueueType, arguments amqp.Table) (name string, err error) {
	for field, value := range arguments.All() {
		bare, prefixed := strings.CutPrefix(string(field), "x-")
		switch s, known := findSetting(bare); {
		case !prefixed || !known:
		case !s.suits(kind):
			return string(field), fmt.Errorf("it does not apply to a queue of type %s", kind)
		case s.use&(notAnArgument|unchecked) == 0:
			if err := s.check(value); err != nil {
				return string(field), err
			}
		}
	}
	_, hasKey := arguments.Get("x-dead-letter-routing-key")
	if _, hasExchange := arguments.Get("x-dead-letter-exchange"); hasKey && !hasExchange {
		return "x-dead-letter-routing-key", errors.New("it needs x-dead-letter-exchange")
	}
	from := Sources{Arguments: arguments}
	if most := from.number("delayed-retry-max"); most != 0 && most < from.number("delayed-retry-min") {
		return "x-delayed-retry-max", errors.New("it is less than x-delayed-retry-min")
	}
	return "", nil
}

// CheckWindowArguments is CheckArguments for those that an exchange takes too.
func CheckWindowArguments(arguments amqp.Table) (name string, err error) {
	for _, s := range settings {
		if s.use&ofExchanges == 0 {
			continue
		}
		if value, given := arguments.Get("x-" + s.name); given {
			if err := s.check(value); err != nil {
				return "x-" + s.name, err
			}
		}
	}
	return "", nil
}

// CheckPolicyKey checks one key of a policy, if it is a setting of queues.
func CheckPolicyKey(key string, value amqp.Value, operator bool) (known bool, err error) {
	wanted := inPolicy
	if operator {
		wanted = inOperatorPolicy
	}
	s, found := findSetting(key)
	if !found || s.use&wanted == 0 {
		return false, nil
	}
	return true, s.check(value)
}

// Inequivalent names the first known argument in which two declares differ.
func Inequivalent(received, current amqp.Table) (name string, found bool) {
	if string(received) == string(current) {
		return "", false
	}
	for _, s := range settings {
		if s.use&(notAnArgument|notCompared) != 0 {
			continue
		}
		a, inReceived := received.Get("x-" + s.name)
		b, inCurrent := current.Get("x-" + s.name)
		if inReceived != inCurrent || inReceived && !a.Equivalent(b) {
			return "x-" + s.name, true
		}
	}
	return "", false
}
