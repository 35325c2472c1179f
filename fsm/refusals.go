package fsm

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
)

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

func tooMany(kind string, limit int) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed, "the limit of %d %s is reached", limit, kind)
}
