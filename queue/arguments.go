package queue

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// MaxSpanMillis bounds every time to live, as in RabbitMQ: ten years.
const MaxSpanMillis = 315_360_000_000

// UndefinedType stands for no x-queue-type in definitions that RabbitMQ exports.
const UndefinedType = "undefined"

// use tells where a setting may stand, besides a queue's arguments.
type use uint8

const (
	inPolicy use = 1 << iota
	inOperatorPolicy
	notAnArgument
	notCompared // a redeclare may differ in it
	unchecked   // as an argument: RabbitMQ takes any value, and ignores what it cannot use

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
	{"message-ttl", inAnyPolicy, integer(0, MaxSpanMillis)},
	{"expires", inAnyPolicy, integer(1, MaxSpanMillis)},
	{"max-length", inAnyPolicy, integer(0, math.MaxInt64)},
	{"max-length-bytes", inAnyPolicy, integer(0, math.MaxInt64)},
	{"overflow", inAnyPolicy, oneOf("drop-head", "reject-publish", "reject-publish-dlx")},
	{"delivery-limit", inAnyPolicy | unchecked, integer(math.MinInt64, math.MaxInt64)},
	{"dead-letter-exchange", inPolicy, shortText},
	{"dead-letter-routing-key", inPolicy, shortText},
	{"dead-letter-strategy", inPolicy, oneOf("at-most-once", "at-least-once")},
	{"consumer-timeout", inPolicy | notCompared | unchecked, integer(0, math.MaxInt64)},
	{"max-priority", 0, integer(0, 255)},
	{"single-active-consumer", 0, boolean},
	{"queue-type", notCompared, oneOf("classic", "quorum", UndefinedType)},

	{"queue-mode", inPolicy, oneOf("default", "lazy")},
	{"queue-version", inAnyPolicy, integer(1, 2)},
	{"max-in-memory-length", inAnyPolicy, integer(0, math.MaxInt64)},
	{"max-in-memory-bytes", inAnyPolicy, integer(0, math.MaxInt64)},
	{"queue-leader-locator", inPolicy, oneOf("client-local", "balanced", "random", "least-leaders", "min-masters")},
	{"queue-master-locator", inPolicy | notCompared | unchecked, oneOf("client-local", "balanced", "random", "min-masters")},
	{"quorum-initial-group-size", 0, integer(1, math.MaxInt64)},
	{"initial-cluster-size", inPolicy, integer(1, math.MaxInt64)},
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

func findSetting(name string) (setting, bool) {
	i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name })
	if i < 0 {
		return setting{}, false
	}
	return settings[i], true
}

// CheckArguments names the first argument of a declare that is wrong, and says
// why. Unknown arguments pass.
func CheckArguments(arguments amqp.Table) (name string, err error) {
	for field, value := range arguments.All() {
		bare, prefixed := strings.CutPrefix(string(field), "x-")
		if s, known := findSetting(bare); prefixed && known && s.use&(notAnArgument|unchecked) == 0 {
			if err := s.check(value); err != nil {
				return string(field), err
			}
		}
	}
	_, hasKey := arguments.Get("x-dead-letter-routing-key")
	if _, hasExchange := arguments.Get("x-dead-letter-exchange"); hasKey && !hasExchange {
		return "x-dead-letter-routing-key", errors.New("it needs x-dead-letter-exchange")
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
