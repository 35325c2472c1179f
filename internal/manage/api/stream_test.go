package api

import (
	"fmt"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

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
