//go:build record

package fsm

import (
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// tryEdges reaches what the coverage of the other logs showed that they miss.
func tryEdges(c *recordingClient) {
	tryRedeclares(c)
	tryNames(c)
	tryPatterns(c)
	tryHashing(c)
	tryArgumentChanges(c)
	tryFederationTimeout(c)
}

func tryRedeclares(c *recordingClient) {
	for _, kind := range recordedExchangeTypes[:8] {
		same := command.Exchange{Name: "again", Type: kind, Durable: true, Arguments: neededBy(kind)}
		others := []command.Exchange{same, same, same, same, same}
		others[1].Durable, others[2].AutoDelete, others[3].Internal, others[4].Arguments = false, true, true, nil
		for name, value := range exchangeArgumentValues.All() {
			other := same
			other.Arguments = same.Arguments.Merge(nil, arguments(string(name), value))
			others = append(others, other)
		}
		for _, x := range others {
			c.try(command.DeclareExchange{Exchange: same}, command.DeclareExchange{Exchange: x})
		}
		c.try(command.DeleteExchange{Name: "again"})
		c.try(exchangeOf("bare", kind), command.DeleteExchange{Name: "bare"})
		c.try(exchangeOf("delayed", "x-delayed-message", "x-delayed-type", kind), command.DeleteExchange{Name: "delayed"})
		c.flush()
	}
}

func tryNames(c *recordingClient) {
	for _, name := range []string{"", " ", "a\nb", "\xff", "ü/%2f", "amq.mine", "amq.direct", command.ReplyTo, command.ReplyAddress("x"), strings.Repeat("n", 255), strings.Repeat("n", 256)} {
		for _, each := range []command.Command{
			declare(name, nil), exchangeOf(name, "direct"), command.PutVHost{VHost: command.VHost{Name: name}}, command.PutUser{User: command.User{Name: name}},
			command.PutPolicy{VHost: "/", Name: name, Pattern: "^none", ApplyTo: "all", Definition: arguments("max-length", 1)}, command.PutParameter{Name: name},
			command.BindQueue{Source: name, Destination: name, RoutingKey: name}, command.BindExchange{Source: "amq.topic", Destination: name, RoutingKey: name},
		} {
			c.try(each)
		}
		c.try(declare("last", nil), command.BindQueue{Source: "amq.topic", RoutingKey: name})
		c.publish("amq.topic", name, "", nil)
		c.flush()
		for _, each := range []command.Command{command.DeleteQueue{Name: name}, command.DeleteExchange{Name: name}, command.DeleteVHost{Name: name}} {
			c.try(each)
		}
	}
	c.flush()
}

func tryPatterns(c *recordingClient) {
	names := []string{"jobs", "jobs.dead", "Jobs", "mail"}
	for _, pattern := range []string{"", "obs", "(?i)^jobs$", `^(?!jobs).*`, `^(?=j).*s$`, `^((?!dead).)*$`, `.*(?<!\.dead)$`, `^(?!mail)+`, `(?<=j)obs`, `(.)\1`, `^\w++$`, strings.Repeat("a", 70_000)} {
		c.try(command.PutPolicy{VHost: "/", Name: "p", Pattern: pattern, ApplyTo: "queues", Definition: arguments("max-length", 0, "overflow", "reject-publish")})
		c.add(command.SelectConfirms{})
		for _, name := range names {
			c.add(declare(name, nil))
			c.publish("", name, "", nil)
		}
		c.add(command.DeletePolicy{VHost: "/", Name: "p"})
		c.flush()
	}
	for _, definition := range []amqp.Table{
		nil, arguments("x-max-length", 1), arguments("federation-upstream", "a", "federation-upstream-set", "all"), arguments("federation-upstream-pattern", "("),
		arguments("delayed-retry-min", 9, "delayed-retry-max", 1), arguments("max-age", "11Y"),
	} {
		c.try(command.PutPolicy{VHost: "/", Name: "odd", Pattern: "^none", ApplyTo: "all", Definition: definition})
	}
	c.flush()
}

// tryHashing spreads messages over queues and over relays to other clusters.
func tryHashing(c *recordingClient) {
	for i, given := range []amqp.Table{
		nil, arguments("hash-header", "h"), arguments("hash-property", "message_id"), arguments("hash-property", "correlation_id"),
		arguments("hash-property", "timestamp"), arguments("hash-header", "h", "hash-property", "timestamp"),
	} {
		ring := fmt.Sprint("ring", i)
		c.try(command.DeclareExchange{Exchange: command.Exchange{Name: ring, Type: "x-consistent-hash", Arguments: given}})
		for n := range 20 {
			name := fmt.Sprint("shard", n)
			c.add(declare(name, nil), command.BindQueue{Source: ring, Destination: name, RoutingKey: fmt.Sprint(1 + n%3)})
			c.add(command.BindQueue{Source: "amq.fanout", Destination: name})
		}
		c.add(exchangeOf("relay", command.RelayType, "x-max-hops", 1), declare("outbound", nil), command.BindQueue{Source: "relay", Destination: "outbound"})
		c.add(command.BindExchange{Source: ring, Destination: "relay", RoutingKey: "10"})
		for n := range 40 {
			id := []byte(fmt.Sprint(n))
			p := amqp.Properties{
				Flags: amqp.HasHeaders | amqp.HasMessageID | amqp.HasCorrelationID | amqp.HasTimestamp, Headers: arguments("h", n), MessageID: id, CorrelationID: id, Timestamp: uint64(n),
			}
			c.buffer.Publish(1, 0, &command.Envelope{Exchange: []byte(ring), RoutingKey: id, Properties: p.Append(nil)})
		}
		c.publish("amq.fanout", "", "", nil)
		c.flush()
		for n := range 20 {
			c.add(command.DeleteQueue{Name: fmt.Sprint("shard", n)})
		}
	}
	c.flush()
}

func tryArgumentChanges(c *recordingClient) {
	c.try(declare("live", nil))
	for n := range 20 {
		c.add(command.SetArguments{Queue: "live", Arguments: arguments("x-max-length", n%18)})
	}
	for _, change := range []amqp.Table{
		arguments("max-length", 1), arguments("x-single-active-consumer", true), arguments("x-delayed-retry-min", 9, "x-delayed-retry-max", 1), {1, 'a'},
	} {
		c.try(command.Consume{Queue: "live", Tag: "c"}, command.SetArguments{Queue: "live", Arguments: change})
	}
	c.try(command.SetArguments{Queue: "live", Remove: make([]string, 65)})
	c.flush()
}

func tryFederationTimeout(c *recordingClient) {
	c.try(declare("upstream", arguments("x-internal-purpose", "federation", "x-consumer-timeout", 50)), command.Consume{Queue: "upstream", Tag: "link"})
	c.publish("", "upstream", "", nil)
	c.wait(2000)
}
