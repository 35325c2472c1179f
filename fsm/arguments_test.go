package fsm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	hash := string(routing.ConsistentHash)
	transient := stream("new")
	transient.Durable = false
	queueWith := func(fields ...any) command.Command { return declare("new", arguments(fields...)) }
	reader := func(fields ...any) command.Command {
		return command.Consume{Queue: "s", Tag: "c", Arguments: arguments(fields...)}
	}
	set := func(fields ...any) command.Command {
		return command.SetArguments{Queue: "q", Arguments: arguments(fields...)}
	}
	for name, commands := range map[string][]command.Command{
		"x-delayed-type": {
			exchangeOf("x", routing.DelayedType), exchangeOf("x", routing.DelayedType, "x-delayed-type", routing.DelayedType),
			exchangeOf("x", routing.DelayedType, "x-delayed-type", 1), exchangeOf("x", routing.DelayedType, "x-delayed-type", command.RelayType),
			exchangeOf("x", routing.DelayedType, "x-delayed-type", routing.DeduplicatingType),
			exchangeOf("later", routing.DelayedType, "x-delayed-type", "topic"),
		},
		"x-delayed-retry-type":    {queueWith("x-delayed-retry-type", "always"), stream("new", "x-delayed-retry-type", "all")},
		"x-delayed-retry-min":     {queueWith("x-delayed-retry-min", 0), queueWith("x-delayed-retry-min", "5")},
		"x-delayed-retry-max":     {queueWith("x-delayed-retry-min", 5, "x-delayed-retry-max", 4)},
		"x-message-deduplication": {queueWith("x-message-deduplication", "yes"), exchangeOf("x", "direct", "x-message-deduplication", 1)},
		"x-cache-size":            {queueWith("x-cache-size", 0), exchangeOf("x", "direct", "x-cache-size", -1), exchangeOf("x", routing.DeduplicatingType)},
		"x-cache-ttl":             {queueWith("x-cache-ttl", 0), exchangeOf("x", "direct", "x-cache-ttl", "1s")},
		"hash-header":             {exchangeOf("x", hash, "hash-header", 1), exchangeOf("x", hash, "hash-header", "")},
		"hash-property":           {exchangeOf("x", hash, "hash-property", "app_id"), exchangeOf("x", hash, "hash-header", "h", "hash-property", "message_id")},
		"x-max-age": {
			stream("new", "x-max-age", "7"), stream("new", "x-max-age", "0s"), stream("new", "x-max-age", "-1s"), stream("new", "x-max-age", "7d"),
			stream("new", "x-max-age", ""), stream("new", "x-max-age", 7), queueWith("x-max-age", "7D"),
		},
		"x-queue-type":              {transient, set("x-queue-type", "stream")},
		"x-dead-letter-exchange":    {stream("new", "x-dead-letter-exchange", "x")},
		"x-stream-offset":           {reader(offsetName, -1), reader(offsetName, "oldest"), reader(offsetName, true), command.Consume{Queue: "q", Arguments: arguments(offsetName, 0)}},
		"x-stream-filter":           {reader("x-stream-filter", 1), reader("x-stream-filter", amqp.Array()), reader("x-stream-filter", amqp.Array(amqp.String("a"), amqp.Void()))},
		"x-stream-match-unfiltered": {reader("x-stream-match-unfiltered", "true")},
		"x-message-ttl":             {set("x-message-ttl", -1), stream("new", "x-message-ttl", 1)},
		"message-ttl":               {set("message-ttl", 1)},
		"x-single-active-consumer":  {set("x-single-active-consumer", true)},
	} {
		for i, refused := range commands {
			c := newClient(t, command.DefaultLimits())
			c.must(declare("q", nil), stream("s"), exchangeOf("later", routing.DelayedType, "x-delayed-type", "direct"),
				command.Qos{Prefetch: 1}, command.Consume{Queue: "q", Tag: "busy"})
			if err := c.do(refused); err == nil || err.Code != amqp.PreconditionFailed || !strings.Contains(err.Text, "arg '"+name+"'") {
				t.Errorf("case %d of %s: %v", i, name, err)
			}
		}
	}
}

func TestExtensionsAdmitTheirLimitsAndNoMore(t *testing.T) {
	for name, test := range map[string]struct {
		limit int
		use   func(c *client, n int) *amqp.Error
	}{
		"window":        {10_000_000, func(c *client, n int) *amqp.Error { return c.do(declare("q", arguments("x-cache-size", n))) }},
		"window's time": {queue.MaxSpanMillis, func(c *client, n int) *amqp.Error { return c.do(exchangeOf("x", "direct", "x-cache-ttl", n)) }},
		"backoff":       {queue.MaxSpanMillis, func(c *client, n int) *amqp.Error { return c.do(declare("q", arguments("x-delayed-retry-max", n))) }},
		"age":           {10, func(c *client, n int) *amqp.Error { return c.do(stream("s", "x-max-age", fmt.Sprint(n, "Y"))) }},
		"filters": {maxFilterValues, func(c *client, n int) *amqp.Error {
			filters := amqp.Array(slices.Repeat([]amqp.Value{amqp.String("a")}, n)...)
			return c.do(stream("s"), command.Qos{Prefetch: 1}, command.Consume{Queue: "s", Arguments: arguments("x-stream-filter", filters)})
		}},
		"weight": {1_000_000, func(c *client, n int) *amqp.Error {
			return c.do(declare("q", nil), exchangeOf("x", string(routing.ConsistentHash)), command.BindQueue{Source: "x", Destination: "q", RoutingKey: strconv.Itoa(n)})
		}},
		"hash bindings": {routing.MaxHashBindings, func(c *client, n int) *amqp.Error {
			c.must(exchangeOf("x", routing.DelayedType, "x-delayed-type", string(routing.ConsistentHash)))
			for _, name := range numbers(0, n) {
				c.buffer.Add(1, declare(name, nil))
				c.buffer.Add(1, command.BindQueue{Source: "x", Destination: name, RoutingKey: "1"})
			}
			return c.do()
		}},
		"chosen messages": {command.MaxChosenMessages, func(c *client, n int) *amqp.Error {
			c.must(declare("q", nil))
			c.send("", "q", nil)
			return c.do(command.Redrive{Queue: "q", Numbers: slices.Repeat([]uint64{1}, n)})
		}},
		"changed arguments": {maxChangedArguments, func(c *client, n int) *amqp.Error {
			return c.do(declare("q", nil), command.SetArguments{Queue: "q", Remove: numbers(0, n)})
		}},
		"bytes of arguments": {maxArgumentsBytes, func(c *client, n int) *amqp.Error {
			first := arguments("a", "")
			return c.do(declare("q", first), command.SetArguments{Queue: "q", Arguments: arguments("b", strings.Repeat("x", n-2*len(first)))})
		}},
		"former arguments": {maxFormerArguments, func(c *client, n int) *amqp.Error {
			c.must(declare("q", nil))
			for i := range n {
				c.must(command.SetArguments{Queue: "q", Arguments: arguments("x-max-length", i)})
			}
			c.must(declare("q", nil))
			return c.do(declare("q", arguments("x-max-length", 0)))
		}},
		"delays in a transaction": {5, func(c *client, n int) *amqp.Error {
			c.bounds.held = 5
			c.must(exchangeOf("x", routing.DelayedType, "x-delayed-type", "direct"), command.SelectTx{})
			for range n {
				c.sendWith("x", "", "", "x-delay", 1000)
			}
			return c.do(command.Commit{})
		}},
	} {
		if err := test.use(newClient(t, command.DefaultLimits()), test.limit); err != nil {
			t.Errorf("%s at its limit: %v", name, err)
		}
		if err := test.use(newClient(t, command.DefaultLimits()), test.limit+1); err == nil || err.Code != amqp.PreconditionFailed {
			t.Errorf("%s past its limit: %v", name, err)
		}
	}
}
