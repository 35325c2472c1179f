package api

import (
	"fmt"
	"testing"
)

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
