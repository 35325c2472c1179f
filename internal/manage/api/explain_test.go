package api

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/manage/api/explain"
)

func TestExplainSaysWhyABindingMisses(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", "")
	admin.must("POST", "bindings/%2F/e/amq.topic/q/q", `{"routing_key":"order.*"}`)
	admin.must("POST", "bindings/%2F/e/amq.match/q/q", `{"arguments":{"n":1}}`)
	admin.expect("POST", "exchanges/%2F/amq.topic/explain", `{"routing_key":"order.br.created"}`, 200, "left over")
	admin.expect("POST", "exchanges/%2F/amq.match/explain", `{"headers":{"n":"1"}}`, 200, "the number 1")
	admin.expect("POST", "exchanges/%2F/amq.match/explain", `{"headers":{"n":1}}`, 200, `"routed":true,"queues":["q"]`)
	admin.expect("POST", "exchanges/%2F/none/explain", `{}`, 404, "no exchange 'none'")
	admin.shows("queues/%2F/q?columns=messages", `{"messages":0}`)
}

func TestExplainDoesNotRepeatALargeHeader(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", "")
	admin.must("POST", "bindings/%2F/e/amq.match/q/q", `{"arguments":{"n":1}}`)
	const path = "exchanges/%2F/amq.match/explain"
	got := admin.expect("POST", path, `{"headers":{"n":"`+strings.Repeat("é", 50_000)+`"}}`, 200, "where the binding has the number 1")
	if len(got.body) > 3000 || strings.Contains(got.body, `\ufffd`) {
		t.Errorf("an answer of %d bytes: %.3000s", len(got.body), got.body)
	}
	admin.expect("POST", path, `{"headers":{"n":"`+strings.Repeat("é", 70_000)+`"}}`, 400, "frame-max")
}

func TestExplainNotesWhatTheBindingsDoNotShow(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", `{"arguments":{"x-max-length":1,"x-overflow":"reject-publish"}}`)
	admin.must("PUT", "exchanges/%2F/inner", `{"internal":true}`)
	admin.must("PUT", "exchanges/%2F/later", `{"type":"x-delayed-message","arguments":{"x-delayed-type":"direct"}}`)
	const direct = "exchanges/%2F/amq.default/explain"
	admin.expect("POST", direct, `{"routing_key":"q"}`, 200, `"notes":[]`)
	admin.expect("POST", direct, `{"routing_key":"q","headers":{"x-delay":5}}`, 200, "x-delay has no effect")
	admin.expect("POST", "exchanges/%2F/later/explain", `{"headers":{"x-delay":-5}}`, 200, "a delay that has passed")
	admin.expect("POST", "exchanges/%2F/inner/explain", `{}`, 200, "is internal")
	admin.send("q", "only")
	admin.expect("POST", direct, `{"routing_key":"q"}`, 200, "is full")
}

func TestTheNewestUnroutablePublishesAreKept(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", "")
	admin.must("POST", "bindings/%2F/e/amq.topic/q/q", `{"routing_key":"lost"}`)
	channel := admin.node.Channel()
	const published = 200
	for i := range published {
		if err := channel.Publish("amq.topic", fmt.Sprint("lost.", i), false, false, amqp091.Publishing{}); err != nil {
			t.Fatal(err)
		}
	}
	if err := channel.Close(); err != nil {
		t.Fatal(err)
	}
	samples := parsed[[]unroutable](t, admin.must("GET", "exchanges/%2F/amq.topic/unroutable?explain=true", "").body)
	if len(samples) == 0 || len(samples) > published/4 {
		t.Fatalf("%d samples", len(samples))
	}
	if s := samples[0]; !strings.HasPrefix(s.RoutingKey, "lost.") || s.Explanation.Routed || s.Explanation.Exchanges[0].Missed != 1 {
		t.Errorf("the first sample is %+v", s)
	}
}

type object = map[string]any

// dice draw from so few names that bindings often match, and often only just miss.
type dice struct{ *rand.Rand }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) exchange() string { return fmt.Sprint("x", d.IntN(8)) }

func (d dice) queue() string { return fmt.Sprint("q", d.IntN(10)) }

func (d dice) key(words ...string) string {
	parts := make([]string, d.IntN(4))
	for i := range parts {
		parts[i] = oneOf(d, words...)
	}
	return strings.Join(parts, ".")
}

func (d dice) table() object {
	table := object{}
	for range d.IntN(3) {
		table[oneOf(d, "h", "i", "x-j")] = oneOf[any](d, 1, "1", 1.5, true, nil)
	}
	return table
}

// topology has cycles, hashes, windows, relays of federation links, and alternates from arguments and a policy, some of them missing.
func (d dice) topology() object {
	var exchanges, queues, bindings []object
	hashes := map[string]bool{}
	for i := range 8 {
		arguments := oneOf(d, object{}, object{}, object{"alternate-exchange": oneOf(d, d.exchange(), d.exchange(), "missing", "")})
		kind := oneOf(d, "direct", "topic", "topic", "headers", "headers", "fanout", "x-consistent-hash", "x-federation-upstream")
		hashes[fmt.Sprint("x", i)] = kind == "x-consistent-hash"
		if kind == "x-consistent-hash" {
			maps.Copy(arguments, oneOf(d, object{}, object{"hash-header": "h"}, object{"hash-property": "message_id"}))
		}
		switch extra := d.IntN(5); {
		case kind == "x-federation-upstream":
			maps.Copy(arguments, object{"x-max-hops": 1 + d.IntN(2), "x-downstream-name": "east", "x-downstream-vhost": "/"})
		case extra == 0:
			kind, arguments["x-delayed-type"] = "x-delayed-message", kind
		case extra == 1:
			arguments["x-message-deduplication"] = true
		}
		exchanges = append(exchanges, object{"name": fmt.Sprint("x", i), "type": kind, "arguments": arguments})
	}
	for i := range 10 {
		queues = append(queues, object{"name": fmt.Sprint("q", i), "arguments": object{"x-message-deduplication": i < 3}})
	}
	for range 30 {
		b := object{"source": d.exchange(), "destination": d.queue(), "destination_type": "queue", "routing_key": d.key("a", "b", "*", "#", "")}
		if d.IntN(4) == 0 {
			b["destination"], b["destination_type"] = d.exchange(), "exchange"
		}
		if hashes[b["source"].(string)] {
			b["routing_key"] = fmt.Sprint(1 + d.IntN(3))
		}
		arguments := d.table()
		arguments["x-match"] = oneOf(d, "all", "any", "all-with-x", "any-with-x")
		b["arguments"] = arguments
		bindings = append(bindings, b)
	}
	policy := object{"name": "p", "pattern": "x[0-2]", "definition": object{"alternate-exchange": d.exchange()}}
	return object{"exchanges": exchanges, "queues": queues, "bindings": bindings, "policies": []object{policy}}
}

// message has headers of types that plain JSON lacks, and may have crossed federation links.
func (d dice) message() (key string, message amqp091.Publishing) {
	anyKey := func() string { return oneOf(d, d.key("a", "b", ""), d.key("a", "b", "*"), d.key("a", "b"), d.queue()) }
	headers := amqp091.Table{}
	for range d.IntN(3) {
		headers[oneOf(d, "h", "i", "x-j")] = oneOf[any](d, int64(1), int8(1), "1", []byte("1"), "\xff", 1.5, float32(1.5), 1.0,
			time.Unix(1, 0), amqp091.Decimal{Scale: 1, Value: 15}, true, nil)
	}
	if d.IntN(4) == 0 {
		headers[oneOf(d, "CC", "BCC")] = []any{anyKey(), anyKey(), 1}
	}
	if d.IntN(2) == 0 {
		headers["x-deduplication-header"] = oneOf[any](d, int32(0), "0", time.Unix(0, 0))
	}
	if d.IntN(2) == 0 {
		headers["x-received-from"] = []any{amqp091.Table{"cluster-name": oneOf(d, "east", "west"), "vhost": "/"}}
	}
	return anyKey(), amqp091.Publishing{Headers: headers, MessageId: d.queue()}
}

// publisher sends over AMQP, and tells whether the message was routed.
func publisher(t *testing.T, url string) func(exchange, key string, message amqp091.Publishing) bool {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := amqp091.Dial(url)
	check(err)
	t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	check(err)
	check(channel.Confirm(false))
	returns := channel.NotifyReturn(make(chan amqp091.Return, 1))
	return func(exchange, key string, message amqp091.Publishing) bool {
		confirm, err := channel.PublishWithDeferredConfirm(exchange, key, true, false, message)
		check(err)
		if !confirm.Wait() {
			t.Fatalf("%v was not confirmed", message)
		}
		select {
		case <-returns:
			return false
		default:
			return true
		}
	}
}

// TestExplainAgreesWithRealPublishes gives explain each message as browsing shows it.
func TestExplainAgreesWithRealPublishes(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/shown", `{"arguments":{"x-max-length":1}}`)
	admin.must("POST", "bindings/%2F/e/amq.fanout/q/shown", "")
	show := publisher(t, admin.node.URL())
	seen := map[string]int{}
	for seed := range uint64(12) {
		d, vhost := dice{rand.New(rand.NewPCG(seed, 0))}, fmt.Sprint("seed", seed)
		admin.must("PUT", "vhosts/"+vhost, "")
		admin.must("POST", "definitions/"+vhost, encoded(t, d.topology()))
		publish, depths := publisher(t, admin.node.URL()+vhost), map[string]int{}
		for range 30 {
			exchange := oneOf(d, d.exchange(), d.exchange(), d.exchange(), d.exchange(), "")
			key, message := d.message()
			show("amq.fanout", key, message)
			shown := parsed[struct{ Items []object }](t, admin.must("GET", "queues/%2F/shown/messages", "").body).Items[0]
			if hidden, has := message.Headers["BCC"]; has {
				shown["properties"].(object)["headers"].(object)["BCC"] = hidden
			}
			explained := parsed[explain.Result](t, admin.must("POST", "exchanges/"+vhost+"/"+exchange+"/explain", encoded(t, shown)).body)
			routed := publish(exchange, key, message)
			var reached []string
			for _, q := range parsed[[]object](t, admin.must("GET", "queues/"+vhost+"?columns=name,messages", "").body) {
				for name := q["name"].(string); depths[name] < int(q["messages"].(float64)); depths[name]++ {
					reached = append(reached, name)
				}
			}
			if explained.Routed != routed || !slices.Equal(explained.Queues, reached) || !bindingsLeadTo(explained, reached) {
				t.Fatalf("%s: %q %q %v reached %v, but was explained as %s", vhost, exchange, key, message.Headers, reached, encoded(t, explained))
			}
			seen[fmt.Sprint("routed ", routed)]++
			for _, step := range explained.Exchanges {
				if step.Type == "x-federation-upstream" && len(step.Bindings) > 0 {
					seen[fmt.Sprint("relayed ", step.Matched > 0)]++
				}
			}
		}
	}
	if min(seen["routed true"], seen["routed false"]) < 50 || min(seen["relayed true"], seen["relayed false"]) < 5 {
		t.Errorf("the messages were too much alike: %v", seen)
	}
}

// bindingsLeadTo checks that the bindings marked as matched account for the queues, apart from those that drop a repeat.
func bindingsLeadTo(explained explain.Result, reached []string) bool {
	var matched []string
	for _, step := range explained.Exchanges {
		for _, b := range step.Bindings {
			if b.Matched && b.DestinationType == "queue" && !strings.Contains(strings.Join(explained.Notes, ""), fmt.Sprintf("queue %q has this", b.Destination)) {
				matched = append(matched, b.Destination)
			}
		}
	}
	slices.Sort(matched)
	return slices.Equal(slices.Compact(matched), reached)
}
