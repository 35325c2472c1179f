package fsm

import (
	"fmt"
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

func (v *vhost) describe(kind, name string) string {
	return kind + " '" + name + "' in vhost '" + v.Name + "'"
}

func (v *vhost) notFound(kind, name string) *amqp.Error {
	return amqp.ChannelError(amqp.NotFound, "no %s", v.describe(kind, name))
}

func invalidArgument(name, resource, cause string) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed, "invalid arg '%s' for %s: %s", name, resource, cause)
}

func inequivalent(name, resource string, received, current any) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed,
		"inequivalent arg '%s' for %s: received '%v' but current is '%v'", name, resource, received, current)
}

func inequivalentArgument(name, resource string, received, current amqp.Table) *amqp.Error {
	show := func(t amqp.Table) string {
		value, found := t.Get(name)
		if !found {
			return "none"
		}
		text, isText := value.Text()
		if !isText {
			text = value.String()
		}
		return fmt.Sprintf("'%s'", text)
	}
	return amqp.ChannelError(amqp.PreconditionFailed,
		"inequivalent arg '%s' for %s: received %s but current is %s", name, resource, show(received), show(current))
}
