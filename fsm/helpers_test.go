package fsm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// arguments makes a table of names and values in turn.
func arguments(fields ...any) (table amqp.Table) {
	for pair := range slices.Chunk(fields, 2) {
		var value amqp.Value
		switch v := pair[1].(type) {
		case int:
			value = amqp.Int64(int64(v))
		case bool:
			value = amqp.Bool(v)
		case string:
			value = amqp.String(v)
		case amqp.Value:
			value = v
		}
		table = table.Append(fmt.Sprint(pair[0]), value)
	}
	return table
}

func exchangeOf(name, kind string, fields ...any) command.DeclareExchange {
	return command.DeclareExchange{Exchange: command.Exchange{Name: name, Type: kind, Durable: true, Arguments: arguments(fields...)}}
}

func stream(name string, fields ...any) command.DeclareQueue {
	return declare(name, append(arguments("x-queue-type", "stream"), arguments(fields...)...))
}

func (c *client) sendWith(exchange, key, body string, headers ...any) {
	p := amqp.Properties{Flags: amqp.HasHeaders, Headers: arguments(headers...)}
	c.buffer.Publish(1, 0, &command.Envelope{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: p.Append(nil), Body: []byte(body)})
}

func (c *client) queue(name string) command.QueueInfo {
	q, _ := c.View().Queue("/", name)
	return q
}

// wait moves time on, and returns how many ticks fell due.
func (c *client) wait(millis command.Millis) (entries int) {
	end := c.now + millis
	for due, ok := c.NextDeadline(); ok && due <= end; due, ok = c.NextDeadline() {
		c.now = max(c.now, due)
		c.commit(c.Tick())
		entries++
	}
	c.now = end
	return entries
}

func (c *client) bodies(name string) (bodies []string) {
	c.t.Helper()
	for queued := range c.View().Browse("/", name, 0) {
		e, err := command.Load(c.replica, &queued.Message, nil)
		if err != nil {
			c.t.Fatal(err)
		}
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func numbers(from, to int) (texts []string) {
	for i := from; i < to; i++ {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}
