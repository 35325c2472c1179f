//go:build record

package fsm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// recordedScenarios go through the cases that chance could miss.
var recordedScenarios = map[string]func(*recordingClient){
	"queue-arguments":    tryQueueArguments,
	"exchange-arguments": tryExchangeArguments,
	"other-arguments":    tryOtherArguments,
	"policy-keys":        tryPolicyKeys,
	"dead-letters":       tryDeadLetters,
	"message-ttls":       tryMessageTTLs,
	"bulk":               tryBulk,
	"edges":              tryEdges,
}

// queueSettingValues has a good value for each setting of a queue, without its
// "x-". Those after the gap are unknown to version 1, but a later one may check them.
var queueSettingValues = arguments(
	"message-ttl", 30, "expires", 500, "max-length", 2, "max-length-bytes", 12, "overflow", "reject-publish", "delivery-limit", 1,
	"dead-letter-exchange", "amq.fanout", "dead-letter-routing-key", "q1", "dead-letter-strategy", "at-most-once", "consumer-timeout", 40,
	"max-priority", 3, "single-active-consumer", true, "queue-type", "quorum", "delayed-retry-type", "all", "delayed-retry-min", 10,
	"delayed-retry-max", 40, "message-deduplication", true, "cache-size", 3, "cache-ttl", 50, "max-age", "1s", "queue-mode", "lazy",
	"queue-version", 2, "max-in-memory-length", 5, "max-in-memory-bytes", 5, "queue-leader-locator", "balanced",
	"queue-master-locator", "random", "quorum-initial-group-size", 3, "initial-cluster-size", 3, "stream-max-segment-size-bytes", 1000,
	"stream-filter-size-bytes", 32, "target-group-size", 3, "alternate-exchange", "amq.fanout", "federation-upstream", "up",
	"federation-upstream-set", "all", "federation-upstream-pattern", "^up",

	"ha-mode", "all", "ha-policy", "all", "ha-params", 2, "ha-sync-mode", "automatic", "ha-sync-batch-size", 5, "ha-promote-on-failure", "always",
	"ha-promote-on-shutdown", "always", "cache-persistence", "disk", "consumer-disconnected-timeout", 5, "quorum-target-group-size", 3,
	"message-tll", 5, "owner", "billing",
)

// oddValues are of the wrong type or out of range for most settings.
var oddValues = []amqp.Value{
	amqp.String("30"), amqp.String(""), amqp.Int64(-1), amqp.Int32(0), amqp.Int16(7), amqp.Int64(1 << 50), amqp.Float64(30), amqp.Bool(false),
	amqp.Void(), amqp.Array(amqp.Int64(1)), amqp.Nested(arguments("a", 1)), amqp.Timestamp(5), amqp.String(strings.Repeat("n", 256)),
}

var recordedQueueTypes = []string{"classic", "quorum", "stream"}

// recordingClient gathers commands into entries, and does not mind refusals.
type recordingClient struct {
	*client
	recording *recording
	bodies    int
}

func newRecordingClient(t *testing.T, limits command.Limits, smallBounds bool) *recordingClient {
	c := newClient(t, limits)
	log := tap(c.leader, c.replica, smallBounds)
	log.newReplica(c.replica)
	return &recordingClient{client: c, recording: log}
}

// try adds commands on a fresh channel, so that no earlier refusal hides them.
func (c *recordingClient) try(commands ...command.Command) {
	c.buffer.AddNoWait(1, command.CloseChannel{})
	c.buffer.AddNoWait(1, command.OpenChannel{Number: 1})
	c.add(commands...)
}

func (c *recordingClient) add(commands ...command.Command) {
	for _, each := range commands {
		c.buffer.Add(1, each)
	}
}

func (c *recordingClient) publish(exchange, key, expiration string, headers amqp.Table) {
	p := amqp.Properties{Flags: amqp.HasHeaders, Headers: headers}
	if expiration != "" {
		p.Flags |= amqp.HasExpiration
		p.Expiration = []byte(expiration)
	}
	c.bodies++
	c.buffer.Publish(1, command.Mandatory, &command.Envelope{
		Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: p.Append(nil), Body: []byte(strconv.Itoa(c.bodies % 10)),
	})
}

// wait commits what is gathered, and ticks at each deadline.
func (c *recordingClient) wait(span command.Millis) {
	c.flush()
	end := c.now + span
	for {
		due, pending := c.NextDeadline()
		if !pending || due > end {
			break
		}
		c.now = max(due, c.now)
		c.commit(c.Tick())
	}
	c.now = end
}

func typedQueue(name, kind string, more amqp.Table) command.DeclareQueue {
	return declare(name, arguments("x-queue-type", kind).Merge(nil, more))
}

func withOddValues(good amqp.Value) []amqp.Value { return append([]amqp.Value{good}, oddValues...) }

func tryQueueArguments(c *recordingClient) {
	for name, good := range queueSettingValues.All() {
		for _, kind := range recordedQueueTypes {
			for _, value := range withOddValues(good) {
				given := arguments("x-"+string(name), value)
				c.try(typedQueue("q", kind, given))
				c.try(command.DeleteQueue{Name: "q"})
			}
			c.try(typedQueue("q", kind, arguments("x-"+string(name), good)))
			c.publish("", "q", "", nil)
			c.try(typedQueue("q", kind, nil))
			c.try(command.SetArguments{Queue: "q", Arguments: arguments("x-"+string(name), oddValues[0])})
			c.flush()
			c.try(command.DeleteQueue{Name: "q"}, typedQueue("q", kind, arguments(string(name), good)), command.DeleteQueue{Name: "q"})
		}
	}
	c.flush()
}

var recordedExchangeTypes = []string{
	"direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message", "x-message-deduplication", command.RelayType,
	"x-random", "x-local-random", "x-modulus-hash", "x-recent-history", "x-jms-topic",
}

var exchangeArgumentValues = arguments(
	"alternate-exchange", "amq.fanout", "x-alternate-exchange", "amq.fanout", "x-delayed-type", "topic", "hash-header", "h", "hash-property", "message_id",
	"x-message-deduplication", true, "x-cache-size", 2, "x-cache-ttl", 50, "x-cache-persistence", "disk", "x-max-hops", 2, "x-downstream-name", "there",
)

// neededBy gives the arguments without which a type of exchange is refused.
func neededBy(kind string) amqp.Table {
	return map[string]amqp.Table{
		"x-delayed-message":       arguments("x-delayed-type", "fanout"),
		"x-message-deduplication": arguments("x-cache-size", 3),
		command.RelayType:         arguments("x-max-hops", 1),
	}[kind]
}

func tryExchangeArguments(c *recordingClient) {
	c.try(declare("q", arguments("x-max-length", 3)))
	for _, kind := range recordedExchangeTypes {
		for name, good := range exchangeArgumentValues.All() {
			for _, value := range []amqp.Value{good, oddValues[0], oddValues[2], oddValues[7]} {
				x := command.Exchange{Name: "x", Type: kind, Arguments: neededBy(kind).Merge(nil, arguments(string(name), value))}
				c.try(command.DeclareExchange{Exchange: x}, command.BindQueue{Source: "x", Destination: "q", RoutingKey: "1"})
				c.publish("x", "1", "", arguments("h", 1, "x-deduplication-header", 1))
				c.try(command.DeleteExchange{Name: "x"})
			}
			c.flush()
		}
	}
}

// tryOtherArguments covers those of consumers and bindings, and headers that the machine reads.
func tryOtherArguments(c *recordingClient) {
	c.try(exchangeOf("later", "x-delayed-message", "x-delayed-type", "fanout", "x-message-deduplication", true))
	for _, kind := range recordedQueueTypes {
		c.try(typedQueue(kind, kind, arguments("x-max-length-bytes", 3)), command.BindQueue{Source: "later", Destination: kind})
		c.publish("", kind, "", nil)
		for name, good := range consumerArgumentValues.All() {
			for _, value := range withOddValues(good) {
				c.try(command.Qos{Prefetch: 1}, command.Consume{Queue: kind, Tag: "c", Arguments: arguments(string(name), value)})
			}
			c.flush()
		}
	}
	for _, value := range slices.Concat(oddValues, []amqp.Value{amqp.String("any"), amqp.String("all-with-x"), amqp.String("any-with-x")}) {
		binding := command.Binding{Source: "amq.headers", Destination: "classic", Arguments: arguments("x-match", value, "h", value, "x-h", 1)}
		c.try(command.BindQueue(binding))
		for _, other := range oddValues {
			c.publish("amq.headers", "", "", arguments("h", other, "x-h", 1))
		}
		c.try(command.UnbindQueue(binding))
		for _, header := range []string{"CC", "BCC", "x-delay", "x-deduplication-header", "x-cache-ttl", "x-stream-filter-value", "x-death", "x-delivery-count", command.ReceivedFrom} {
			c.try(command.SelectConfirms{})
			c.publish("later", "", "", arguments(header, value))
		}
		c.wait(40)
	}
	for _, expiration := range []string{"0", "-1", "+5", " 5", "5.0", "soon", "99999999999999", "4294967296"} {
		c.try(command.SelectConfirms{})
		c.publish("", "classic", expiration, nil)
	}
	c.flush()
}

var consumerArgumentValues = arguments(
	"x-priority", 2, "x-stream-offset", "first", "x-stream-filter", "red", "x-stream-match-unfiltered", true, "x-cancel-on-ha-failover", true,
	"x-consumer-timeout", 20, "x-credit", 1, command.LinkArgument, command.LinkRequest{Link: "l", Claim: 1, NewSeries: "s"}.Value(),
)

// tryPolicyKeys shows by what a queue does whether a policy covers it, and whether it hides a weaker one.
func tryPolicyKeys(c *recordingClient) {
	c.try(declare("dead", arguments("x-max-length", 2)), command.BindQueue{Source: "amq.fanout", Destination: "dead"}, exchangeOf("p-x", "direct"))
	c.try(command.PutPolicy{VHost: "/", Name: "weak", Pattern: "^p-", ApplyTo: "all", Definition: arguments("max-length-bytes", 1)})
	for name, good := range queueSettingValues.All() {
		for _, operator := range []bool{false, true} {
			policy := command.PutPolicy{VHost: "/", Name: "strong", Operator: operator, Pattern: "^p-", ApplyTo: "all", Priority: 1}
			for _, value := range []amqp.Value{oddValues[0], oddValues[2], oddValues[3], oddValues[6], oddValues[7], good} {
				policy.Definition = arguments(string(name), value)
				c.try(policy)
			}
			for _, kind := range recordedQueueTypes {
				c.try(typedQueue("p-"+kind, kind, nil), command.SelectConfirms{})
				for range 3 {
					c.publish("", "p-"+kind, "", arguments("x-deduplication-header", 1))
				}
				c.add(command.Get{Queue: "p-" + kind})
				c.buffer.Settle(1, command.Settle{Op: command.OpReject, Flags: command.Requeue, First: 1, Last: 1})
			}
			c.try()
			c.publish("p-x", "", "", nil)
			c.wait(60)
			c.try(command.DeletePolicy{VHost: "/", Name: "strong", Operator: operator})
			for _, kind := range recordedQueueTypes {
				c.add(command.DeleteQueue{Name: "p-" + kind})
			}
		}
	}
	c.flush()
}

// tryDeadLetters makes messages die in every way towards every kind of
// target, and then mends the target.
func tryDeadLetters(c *recordingClient) {
	targets := [][]command.Command{
		{}, // no exchange
		{exchangeOf("dlx", "fanout")},
		{exchangeOf("dlx", "fanout", "alternate-exchange", "missing")},
		deadLetterTarget(declare("target", nil)),
		deadLetterTarget(declare("target", arguments("x-max-length", 1, "x-overflow", "reject-publish"))),
		deadLetterTarget(declare("target", arguments("x-max-length", 1, "x-overflow", "reject-publish-dlx", "x-dead-letter-exchange", "dlx"))),
		deadLetterTarget(declare("target", arguments("x-message-ttl", 5, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "source"))),
		deadLetterTarget(stream("target")),
		{exchangeOf("dlx", "fanout"), command.BindQueue{Source: "dlx", Destination: "source"}},
	}
	for _, kind := range []string{"classic", "quorum"} {
		for _, strategy := range []amqp.Table{nil, arguments("x-dead-letter-strategy", "at-most-once"), arguments("x-dead-letter-strategy", "at-least-once")} {
			for _, overflow := range []string{"drop-head", "reject-publish", "reject-publish-dlx"} {
				for _, target := range targets {
					settings := arguments("x-dead-letter-exchange", "dlx", "x-max-length", 3, "x-overflow", overflow, "x-delivery-limit", 0, "x-message-ttl", 20)
					c.try(typedQueue("source", kind, slices.Concat(settings, strategy)), command.SelectConfirms{})
					c.add(target...)
					killMessages(c)
				}
			}
		}
	}
}

func deadLetterTarget(target command.DeclareQueue) []command.Command {
	return []command.Command{exchangeOf("dlx", "fanout"), target, command.BindQueue{Source: "dlx", Destination: "target"}}
}

func killMessages(c *recordingClient) {
	for range 4 {
		c.publish("", "source", "", nil)
	}
	c.add(command.Get{Queue: "source"}, command.Get{Queue: "source"})
	c.buffer.Settle(1, command.Settle{Op: command.OpReject, First: 1, Last: 1})
	c.buffer.Settle(1, command.Settle{Op: command.OpReject, Flags: command.Requeue, First: 2, Last: 2})
	c.flush()
	c.now += 30
	c.try(command.DeleteQueue{Name: "target"}, command.DeleteExchange{Name: "dlx"})
	c.add(deadLetterTarget(declare("target", nil))...)
	c.flush()
	c.now += 1000
	c.try(command.Get{Queue: "target"}, command.DeleteQueue{Name: "source"}, command.DeleteQueue{Name: "target"}, command.DeleteExchange{Name: "dlx"})
}

// tryMessageTTLs puts short lives behind long and endless ones.
func tryMessageTTLs(c *recordingClient) {
	c.try(declare("dead", nil), command.BindQueue{Source: "amq.fanout", Destination: "dead"})
	for i, more := range []amqp.Table{nil, arguments("x-message-ttl", 60), arguments("x-max-priority", 3), arguments("x-max-length", 4)} {
		for _, kind := range []string{"classic", "quorum"} {
			name := fmt.Sprint(kind, i)
			c.try(typedQueue(name, kind, slices.Concat(arguments("x-dead-letter-exchange", "amq.fanout"), more)))
			for _, expiration := range []string{"100", "10", "", "20", "0", "500", "5"} {
				c.publish("", name, expiration, nil)
			}
			for range 4 {
				c.wait(40)
				c.add(command.DeclareQueue{Queue: command.Queue{Name: name}, Passive: true}, command.Get{Queue: name})
			}
			c.try()
			c.wait(600)
		}
	}
}

// tryBulk passes the machine's own steps and windows: the work in an entry, a
// run of a queue, a page of a stream and a step of a redrive.
func tryBulk(c *recordingClient) {
	c.try(stream("log"), declare("dead", nil), exchangeOf("later", "x-delayed-message", "x-delayed-type", "fanout"))
	c.add(declare("work", arguments("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead", "x-message-ttl", 100)))
	c.add(command.BindQueue{Source: "later", Destination: "work"})
	for range 17 {
		for range 1024 {
			c.send("", "log", nil)
		}
		c.wait(1)
	}
	c.add(command.Qos{Prefetch: 3}, command.Consume{Queue: "log", Tag: "reader", Arguments: arguments("x-stream-offset", 1023)})
	c.flush()
	c.try(command.DeleteQueue{Name: "log"})
	for range 4500 {
		c.publish("later", "", "", arguments("x-delay", 10))
	}
	c.wait(200)
	c.add(command.SetArguments{Queue: "work", Remove: []string{"x-message-ttl"}}, command.Redrive{Queue: "dead"})
	c.wait(10)
	c.add(command.Consume{Queue: "work", Tag: "all"})
	c.flush()
	c.try(command.PurgeQueue{Name: "work"})
	c.wait(10)
}
