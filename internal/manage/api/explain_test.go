package api

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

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

// topology has cycles, hashes, windows, and alternates from arguments and a policy, some of them missing.
func (d dice) topology() object {
	var exchanges, queues, bindings []object
	hashes := map[string]bool{}
	for i := range 8 {
		arguments := oneOf(d, object{}, object{}, object{"alternate-exchange": oneOf(d, d.exchange(), d.exchange(), "missing", "")})
		kind := oneOf(d, "direct", "topic", "topic", "headers", "headers", "fanout", "x-consistent-hash")
		hashes[fmt.Sprint("x", i)] = kind == "x-consistent-hash"
		if kind == "x-consistent-hash" {
			maps.Copy(arguments, oneOf(d, object{}, object{"hash-header": "h"}, object{"hash-property": "message_id"}))
		}
		switch d.IntN(5) {
		case 0:
			kind, arguments["x-delayed-type"] = "x-delayed-message", kind
		case 1:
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

func (d dice) message() object {
	key := func() string { return oneOf(d, d.key("a", "b", ""), d.key("a", "b", "*"), d.key("a", "b"), d.queue()) }
	headers := d.table()
	if d.IntN(4) == 0 {
		headers[oneOf(d, "CC", "BCC")] = []any{key(), key(), 1}
	}
	if d.IntN(2) == 0 {
		headers["x-deduplication-header"] = d.IntN(2)
	}
	return object{"routing_key": key(), "properties": object{"headers": headers, "message_id": d.queue()}, "payload": "", "payload_encoding": "string"}
}

func TestTheExplainerAgreesWithTheRouter(t *testing.T) {
	admin := startNode(t)
	outcomes := map[bool]int{}
	for seed := range uint64(12) {
		d, vhost := dice{rand.New(rand.NewPCG(seed, 0))}, fmt.Sprint("seed", seed)
		admin.must("PUT", "vhosts/"+vhost, "")
		admin.must("POST", "definitions/"+vhost, encoded(t, d.topology()))
		depths := map[string]int{}
		for range 30 {
			path, message := "exchanges/"+vhost+"/"+oneOf(d, d.exchange(), d.exchange(), d.exchange(), d.exchange(), "amq.default"), encoded(t, d.message())
			explained := parsed[explain.Result](t, admin.must("POST", path+"/explain", message).body)
			routed := parsed[struct{ Routed bool }](t, admin.must("POST", path+"/publish", message).body).Routed
			var reached []string
			for _, q := range parsed[[]object](t, admin.must("GET", "queues/"+vhost+"?columns=name,messages", "").body) {
				for name := q["name"].(string); depths[name] < int(q["messages"].(float64)); depths[name]++ {
					reached = append(reached, name)
				}
			}
			if explained.Routed != routed || !slices.Equal(explained.Queues, reached) {
				t.Fatalf("%s %s reached %v, but was explained as %s", path, message, reached, encoded(t, explained))
			}
			outcomes[routed]++
		}
	}
	if outcomes[true] < 50 || outcomes[false] < 50 {
		t.Errorf("the messages were too much alike: %v", outcomes)
	}
}
