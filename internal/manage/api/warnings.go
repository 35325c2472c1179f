package api

import (
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/queue"
)

const maxUnknownArguments = 10

// warningsField names the settings that a declare accepts, as RabbitMQ's does, but that do nothing.
func warningsField[T any](warnings []string) listing.Field[T] {
	return field("warnings", func(*T) any { return only(len(warnings) > 0, warnings) })
}

func (r *request) queueWarnings(q *command.QueueInfo) []string {
	warnings := unknownArguments(q.Arguments, func(name string) bool {
		return r.Rules.IsArgument(name) || name == "x-internal-purpose" // federation marks its queues
	})
	settings := queue.SourcesOf(q)
	kind, minimum := settings.Value("delayed-retry-type"), settings.Value("delayed-retry-min")
	if (kind.Kind == 0) != (minimum.Kind == 0) && string(kind.Data) != "disabled" {
		warnings = append(warnings, "Retries do not wait: that needs both delayed-retry-type and delayed-retry-min.")
	}
	return warnings
}

func (r *request) exchangeWarnings(x *command.ExchangeInfo) []string {
	if x.Type == command.RelayType {
		return nil
	}
	return unknownArguments(x.Arguments, r.Rules.IsExchangeArgument)
}

func unknownArguments(arguments amqp.Table, known func(name string) bool) (warnings []string) {
	for field := range arguments.All() {
		name := string(field)
		if known(name) {
			continue
		}
		warning := fmt.Sprintf("The argument '%s' is unknown, and has no effect.", name)
		for _, meant := range []string{"x-" + name, strings.TrimPrefix(name, "x-")} {
			if known(meant) {
				warning += fmt.Sprintf(" Did you mean '%s'?", meant)
			}
		}
		warnings = append(warnings, warning)
		if len(warnings) == maxUnknownArguments {
			break
		}
	}
	return warnings
}
