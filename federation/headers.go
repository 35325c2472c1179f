package federation

import "github.com/warren-broker/warren/internal/amqp"

// prepend puts an entry first in a header that is an array of tables. A value
// of another type moves to x-invalid-headers, as in RabbitMQ.
func prepend(table amqp.Table, name string, entry amqp.Value) amqp.Table {
	const invalidHeaders = "x-invalid-headers"
	entries := amqp.Array(entry)
	earlier, found := table.Get(name)
	table = table.Without(name)
	if earlier.Kind == amqp.KindArray {
		entries.Data = append(entries.Data, earlier.Data...)
	} else if found {
		value, _ := table.Get(invalidHeaders)
		invalid, _ := value.Table()
		table = table.Without(invalidHeaders).Append(invalidHeaders, amqp.Nested(invalid.Without(name).Append(name, amqp.Array(earlier))))
	}
	return table.Append(name, entries)
}

func textIn(table amqp.Table, name string) string {
	value, _ := table.Get(name)
	text, _ := value.Text()
	return text
}
