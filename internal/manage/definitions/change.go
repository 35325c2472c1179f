package definitions

import (
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Change checks a change of a queue's current arguments. A declare takes unknown names and
// some unusable values, as RabbitMQ's does. In a change they can only be mistakes.
func (r Rules) Change(change command.SetArguments, current amqp.Table) error {
	held, removed := map[string]bool{}, map[string]bool{}
	for name := range current.All() {
		held[string(name)] = true
	}
	for _, name := range change.Remove {
		removed[name] = true
		if !held[name] && !r.IsArgument(name) {
			return r.unknownArgument(name)
		}
	}
	for field, value := range change.Arguments.All() {
		switch name := string(field); {
		case !held[name] && !r.IsArgument(name):
			return r.unknownArgument(name)
		case removed[name]:
			return fmt.Errorf("'%s' is both set and removed", name)
		default:
			if _, err := r.CheckSetting(strings.TrimPrefix(name, "x-"), value, false); err != nil {
				return fmt.Errorf("invalid arg '%s': %w", name, err)
			}
		}
	}
	return nil
}

func (r Rules) unknownArgument(name string) error {
	if r.IsArgument("x-" + name) {
		return fmt.Errorf("unknown argument '%s': as an argument its name is x-%[1]s", name)
	}
	return fmt.Errorf("unknown argument '%.255s'", name)
}
