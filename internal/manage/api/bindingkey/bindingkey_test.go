package bindingkey

import (
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
)

// The keys are those that RabbitMQ 4.2.5 lists for the same bindings.
func TestKeysAreRabbitMQs(t *testing.T) {
	for _, c := range []struct{ routingKey, arguments, want string }{
		{"", `{}`, "~"},
		{"a b*/~_-.#", `{}`, "a+b%2A%2F%7E_-.%23"},
		{"", `{"a":1}`, "~Ajat_Q"},
		{"", `{"a":"b"}`, "~KCO9yA"},
		{"", `{"a":5000000000}`, "~i6WSxw"},
		{"", `{"x-match":"any","format":"a rather longer text value"}`, "~QGKLUg"},
		{"", `{"x-match":"all","k":true,"z":1.5,"n":-70000,"l":[1,"a"]}`, "~nWAc9A"},
	} {
		var table jsontable.Table
		if err := table.UnmarshalJSON([]byte(c.arguments)); err != nil {
			t.Fatal(err)
		}
		arguments := amqp.Table(table)
		if got := Of(c.routingKey, arguments); got != c.want {
			t.Errorf("%q %s: got %s, want %s", c.routingKey, c.arguments, got, c.want)
		}
		if !Names(c.want, c.routingKey, arguments) || Names(c.want, "other", arguments) || Names(c.want, c.routingKey, arguments.Append("z", amqp.Void())) {
			t.Errorf("%s does not name just its own binding", c.want)
		}
	}
}
