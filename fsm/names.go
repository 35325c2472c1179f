package fsm

import (
	"strings"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/amqp"
)

var lineBreaks = strings.NewReplacer("\n", "", "\r", "")

// cleanName drops line breaks from the name of a queue or exchange, as RabbitMQ does.
func cleanName(name string) string { return lineBreaks.Replace(name) }

func checkName(kind, name string) *amqp.Error {
	if name == "" || len(name) > amqp.MaxShortString {
		return amqp.ChannelError(amqp.PreconditionFailed, "a %s name must have 1 to %d bytes, not %d", kind, amqp.MaxShortString, len(name))
	}
	if !utf8.ValidString(name) { // JSON and metric labels could not name it
		return amqp.ChannelError(amqp.PreconditionFailed, "the %s name %q is not UTF-8", kind, name)
	}
	return nil
}

func checkNewName(kind, name string) *amqp.Error {
	if strings.HasPrefix(name, "amq.") {
		return amqp.ChannelError(amqp.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
	}
	return checkName(kind, name)
}
