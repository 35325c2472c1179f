package routing

import (
	"bytes"
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
)

const matchArgument = "x-match"

// matchMode is a headers binding's x-match.
type matchMode struct {
	any   bool // one condition is enough
	withX bool // arguments that start with x- are conditions too
}

var matchModes = map[string]matchMode{
	"all":        {},
	"any":        {any: true},
	"all-with-x": {withX: true},
	"any-with-x": {any: true, withX: true},
}

// parseMatchMode refuses in RabbitMQ's words, Erlang's notation included.
func parseMatchMode(arguments amqp.Table) (matchMode, *amqp.Error) {
	value, ok := arguments.Get(matchArgument)
	if !ok {
		return matchMode{}, nil
	}
	if value.Kind != amqp.KindString {
		return matchMode{}, amqp.ChannelError(amqp.PreconditionFailed,
			"Invalid x-match field type %s (value %s); expected longstr", value.Kind, erlangTerm(value))
	}
	mode, ok := matchModes[string(value.Data)]
	if !ok {
		return matchMode{}, amqp.ChannelError(amqp.PreconditionFailed,
			"Invalid x-match field value %s; expected all, any, all-with-x, or any-with-x", erlangTerm(value))
	}
	return mode, nil
}

func erlangTerm(value amqp.Value) string {
	if text, ok := value.Text(); ok {
		return fmt.Sprintf("<<%q>>", text)
	}
	if value.Kind == amqp.KindVoid {
		return "undefined"
	}
	return value.String()
}

// isCondition reports whether the binding argument of this name asks for a header.
func (m matchMode) isCondition(name []byte) bool {
	if m.withX {
		return string(name) != matchArgument
	}
	return !bytes.HasPrefix(name, []byte("x-"))
}

// bytesAsText lets a byte array equal the string of the same bytes, as it does in RabbitMQ.
func bytesAsText(value amqp.Value) amqp.Value {
	if value.Kind == amqp.KindBytes {
		value.Kind = amqp.KindString
	}
	return value
}
