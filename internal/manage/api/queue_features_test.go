package api

import (
	"fmt"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const (
	takeAll = `{"count":100,"encoding":"auto","ackmode":"ack_requeue_false"}`
	hour    = "3600000"
)

func (c caller) publish(exchange, key, headers string) {
	c.t.Helper()
	body := fmt.Sprintf(`{"routing_key":%q,"properties":{"headers":%s},"payload":"12345","payload_encoding":"string"}`, key, headers)
	c.expect("POST", "exchanges/%2F/"+exchange+"/publish", body, 200, `"routed":true`)
}

func (c caller) payloads(method, path, body string) (all string) {
	c.t.Helper()
	list := c.must(method, path, body).body
	if method == "GET" {
		list = encoded(c.t, parsed[object](c.t, list)["items"])
	}
	for _, m := range parsed[[]shownMessage](c.t, list) {
		all += m.Payload
	}
	return all
}

func (c caller) awaits(path, text string) {
	c.t.Helper()
	testcluster.Eventually(c.t, path+" has "+text, func() error {
		if got := c.call("GET", path, "").body; !strings.Contains(got, text) {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
}

func TestARedriveMovesChosenOrAllDeadLetters(t *testing.T) {
	admin := startNode(t)
	const redrive = "queues/%2F/dead/redrive"
	admin.must("PUT", "queues/%2F/dead", "")
	admin.must("PUT", "queues/%2F/small", `{"arguments":{"x-max-length":1}}`)
	admin.must("PUT", "queues/%2F/jobs", `{"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`)
	for i := range 5 {
		admin.send("jobs", fmt.Sprint(i+1))
	}
	admin.must("POST", "queues/%2F/jobs/get", `{"count":5,"encoding":"auto","ackmode":"reject_requeue_false"}`)
	admin.send("dead", "stray")

	for body, reason := range map[string]string{
		`{"messages":[]}`: "leave it out", `{"message":[1]}`: "unknown key", `{"messages":[0]}`: "from 1", `{"messages":[null]}`: "bad_request",
		`{"messages":[7]}`: "never had", `{"to":"dead"}`: "its own", `{"messages":4}`: `"messages\" must be a list`,
	} {
		admin.expect("POST", redrive, body, 400, reason)
	}
	admin.expect("POST", redrive, `{"to":"none"}`, 404, "no queue 'none'")
	admin.expect("GET", redrive, "", 404, "no redrive")

	admin.expect("POST", redrive, `{"messages":[4,2]}`, 202, `"total":2`)
	admin.awaits(redrive, `"state":"done","total":2,"moved":2,"skipped":0`)
	admin.expect("POST", redrive, `{"to":"small"}`, 202, `"total":4`)
	admin.awaits("queues/%2F/dead", `"state":"running","to":"small","total":4,"moved":1,"skipped":0,"waiting_for":"small"`)
	admin.expect("POST", redrive, "", 400, "running already")
	admin.expect("DELETE", redrive, "", 204, "")
	admin.expect("DELETE", redrive, "", 404, "")
	admin.must("POST", redrive, "")
	admin.awaits(redrive, `"state":"done","total":3,"moved":2,"skipped":1`)
	for queue, want := range map[string]string{"jobs": "2435", "small": "1", "dead": "stray"} {
		if got := admin.payloads("POST", "queues/%2F/"+queue+"/get", takeAll); got != want {
			t.Errorf("%s has %q, want %q", queue, got, want)
		}
	}
}

func TestChangedArgumentsAndTheOldDeclareSurviveAnExport(t *testing.T) {
	admin := startNode(t)
	const original = `{"durable":true,"arguments":{"x-max-length":9}}`
	admin.must("PUT", "queues/%2F/q", original)
	admin.send("q", "kept")
	for body, reason := range map[string]string{
		`{}`: "set or remove", `{"x-max-length":1}`: "unknown key", `{"set":{"x-message-ttl":-1}}`: "x-message-ttl", `{"set":{"x-queue-type":"quorum"}}`: "cannot change",
		`{"set":{"x-mesage-ttl":1}}`: "unknown argument 'x-mesage-ttl'", `{"remove":["max-length"]}`: "its name is x-max-length",
		`{"set":{"x-delivery-limit":"five"}}`: "expected an integer", `{"set":{"x-expires":1},"remove":["x-expires"]}`: "both",
	} {
		admin.expect("PUT", "queues/%2F/q/arguments", body, 400, reason)
	}
	admin.must("PUT", "queues/%2F/odd", `{"arguments":{"team":"billing"}}`)
	admin.expect("PUT", "queues/%2F/odd/arguments", `{"remove":["team","x-expires"]}`, 204, "")
	admin.expect("PUT", "queues/%2F/none/arguments", `{"remove":["x-expires"]}`, 404, "")
	admin.expect("PUT", "queues/%2F/q/arguments", `{"set":{"x-dead-letter-exchange":"failed"}}`, 204, "")
	admin.expect("PUT", "queues/%2F/q/arguments", `{"set":{"x-delivery-limit":3},"remove":["x-max-length"]}`, 204, "")
	admin.shows("queues/%2F/q?columns=messages", `{"messages":1}`)

	admin.must("PUT", "vhosts/copy", "")
	admin.must("POST", "definitions/copy", admin.must("GET", "definitions/%2F", "").body)
	for _, queue := range []string{"queues/%2F/q", "queues/copy/q"} {
		admin.expect("PUT", queue, original, 204, "")
		admin.expect("PUT", queue, `{"durable":true}`, 400, "warren set-arguments")
		admin.shows(queue+"?columns=arguments,former_arguments", `{"arguments":{"x-dead-letter-exchange":"failed","x-delivery-limit":3},
			"former_arguments":[{"x-max-length":9},{"x-max-length":9,"x-dead-letter-exchange":"failed"}]}`)
	}
	admin.expect("POST", "definitions/copy", `{"queues":[{"name":"r","former_arguments":[{"x-expires":0}]}]}`, 400, "former_arguments[0]")
}

func TestDelaysRetriesAndRepeatsAreCountedAndExplained(t *testing.T) {
	admin := startNode(t)
	admin.must("POST", "definitions/%2F", `{
		"exchanges": [
			{"name": "later", "type": "x-delayed-message", "arguments": {"x-delayed-type": "topic"}},
			{"name": "once", "type": "x-message-deduplication", "arguments": {"x-cache-size": 5}}],
		"queues": [
			{"name": "q", "arguments": {"x-delayed-retry-type": "all", "x-delayed-retry-min": `+hour+`}},
			{"name": "unique", "arguments": {"x-message-deduplication": true, "x-cache-size": 7, "x-cache-ttl": `+hour+`}}],
		"bindings": [
			{"source": "later", "destination": "q", "destination_type": "queue", "routing_key": "a.*"},
			{"source": "once", "destination": "q", "destination_type": "queue"}]}`)
	const delay, keyed = `{"x-delay":` + hour + `}`, `{"x-deduplication-header":"k"}`
	explains := func(exchange, key, headers string, texts ...string) {
		t.Helper()
		for _, text := range texts {
			admin.expect("POST", "exchanges/%2F/"+exchange+"/explain", fmt.Sprintf(`{"routing_key":%q,"headers":%s}`, key, headers), 200, text)
		}
	}
	explains("later", "a.b", delay, `"queues":["q"]`, `"routes_as":"topic","delay_ms":`+hour, "holds it for 1h")
	explains("later", "a.b.c", `{}`, `"routed":false`, "left over", "at once")
	admin.publish("later", "a.b", delay)
	admin.shows("exchanges/%2F/later?columns=messages_delayed,message_bytes_delayed,deduplication", `{"messages_delayed":1,"message_bytes_delayed":5}`)

	explains("once", "", keyed, `"queues":["q"]`, `"notes":[]`)
	for range 3 {
		admin.publish("once", "", keyed)
		admin.publish("amq.default", "unique", keyed)
	}
	explains("once", "", keyed, `"routed":true,"queues":[]`, `"repeat":true`)
	explains("amq.default", "unique", keyed, `"routed":true,"queues":[]`, "as a repeat")
	admin.shows("exchanges/%2F/once?columns=messages_delayed,deduplication", `{"deduplication":{"size":5,"ttl":0,"keys":1,"dropped":2}}`)
	admin.shows("queues/%2F/unique?columns=messages,deduplication", `{"messages":1,"deduplication":{"size":7,"ttl":`+hour+`,"keys":1,"dropped":2}}`)

	admin.must("POST", "queues/%2F/q/get", `{"count":1,"encoding":"auto","ackmode":"reject_requeue_true"}`)
	admin.shows("queues/%2F/q?columns=messages,messages_ready,messages_delayed,message_bytes,retried",
		`{"messages":1,"messages_ready":0,"messages_delayed":1,"message_bytes":5,"retried":1}`)
	admin.shows("overview?columns=queue_totals.messages", `{"queue_totals":{"messages":2}}`)

	admin.expect("POST", "definitions/%2F", `{"exchanges":[{"name":"h","type":"x-delayed-message","arguments":{"x-delayed-type":"x-consistent-hash"}}],
		"bindings":[{"source":"h","destination":"q","destination_type":"queue","routing_key":"heavy"}]}`, 400, "weight")
	admin.expect("GET", "exchanges/%2F/h", "", 404, "")
}

func TestAStreamIsBrowsedByItsOffsets(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/s", `{"durable":true,"arguments":{"x-queue-type":"stream","x-max-length-bytes":4}}`)
	for i := range 7 {
		admin.send("s", fmt.Sprint(i))
	}
	admin.awaits("queues/%2F/s?columns=type,messages,first_offset,next_offset", `{"type":"stream","messages":4,"first_offset":3,"next_offset":7}`)
	for query, want := range map[string]string{"": "3456", "offset=1&count=2": "34", "offset=5": "56", "offset=7": ""} {
		if got := admin.payloads("GET", "queues/%2F/s/messages?"+query, ""); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	admin.expect("GET", "queues/%2F/s/messages?offset=5", "", 200, `[{"number":5,`)
	admin.expect("POST", "queues/%2F/s/get", takeAll, 400, "stream")
	admin.expect("DELETE", "queues/%2F/s/contents", "", 400, "stream")

	channel := admin.node.Channel()
	err := channel.Qos(1, 0, false)
	if err == nil {
		_, err = channel.Consume("s", "", false, false, false, false, amqp091.Table{"x-stream-offset": 4})
	}
	if err != nil {
		t.Fatal(err)
	}
	admin.awaits("consumers?columns=offset", `[{"offset":5}]`)
}
