package api

import (
	"testing"
)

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
