package api

import (
	"fmt"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

type shownMessage struct {
	Payload     string
	Redelivered bool
}

func TestBrowsingLeavesTheQueueAsItIs(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", "")
	for i := range 5 {
		admin.send("q", fmt.Sprint(i))
	}
	for query, want := range map[string]string{"": "01234", "count=2": "01", "offset=3&count=10": "34", "offset=5": ""} {
		got := ""
		for _, m := range parsed[struct{ Items []shownMessage }](t, admin.must("GET", "queues/%2F/q/messages?"+query, "").body).Items {
			got += m.Payload
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	admin.expect("GET", "queues/%2F/q/messages?count=1001", "", 400, "count")
	admin.expect("GET", "queues/%2F/none/messages", "", 404, "")

	channel := admin.node.Channel()
	for i := range 5 {
		if d, _, err := channel.Get("q", true); err != nil || string(d.Body) != fmt.Sprint(i) || d.Redelivered {
			t.Fatalf("message %d: %q, redelivered %t, %v", i, d.Body, d.Redelivered, err)
		}
	}
}

func TestBodiesAndPropertiesAreShownWhole(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", "")
	channel := admin.node.Channel()
	large := strings.Repeat("é", 1<<20)
	for _, m := range []amqp091.Publishing{
		{Body: []byte{0xff, 0}, ContentType: "x/y", Priority: 3, Headers: amqp091.Table{"n": int32(1), "s": "1"}},
		{Body: []byte(large)},
	} {
		if err := channel.Publish("", "q", false, false, m); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := channel.QueueDeclarePassive("q", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{`"payload":"/wA=","payload_encoding":"base64"`, `"content_type":"x/y"`, `"priority":3`, `"n":1`, `"s":"1"`} {
		admin.expect("GET", "queues/%2F/q/messages?count=1", "", 200, text)
	}
	admin.expect("GET", "queues/%2F/q/messages?offset=1&truncate=5", "", 200, `"payload_bytes":2097152,"payload":"éé","payload_encoding":"string"`)
	admin.expect("GET", "queues/%2F/q/messages?offset=1&truncate=3000000", "", 200, `"`+large+`"`)
	admin.expect("POST", "queues/%2F/q/get", `{"count":2,"ackmode":"ack_requeue_false","encoding":"auto"}`, 200, `"properties":[],"payload_bytes":2097152,"payload":"`+large+`"`)
}

func TestPublishedHeadersFitAConsumersFrame(t *testing.T) {
	admin := startNode(t, "--frame-max", "8KiB")
	admin.must("PUT", "queues/%2F/q", "")
	publish := func(headerBytes, status int, text string) {
		body := `{"routing_key":"q","payload":"","payload_encoding":"string","properties":{"headers":{"h":"` + strings.Repeat("x", headerBytes) + `"}}}`
		admin.expect("POST", "exchanges/%2F/amq.default/publish", body, status, text)
	}
	const fits = 8192 - 33 // the frame, the flags, the table and the field take the rest
	publish(fits+1, 400, "a frame of 8193 bytes")
	publish(fits, 200, `"routed":true`)
	if d, _, err := admin.node.Channel().Get("q", true); err != nil || d.Headers["h"] != strings.Repeat("x", fits) {
		t.Errorf("got %d headers, %v", len(d.Headers), err)
	}
}

func TestGetSettlesAsItIsTold(t *testing.T) {
	admin := startNode(t)
	for mode, want := range map[string]struct{ left, dead int }{
		"ack_requeue_true": {3, 0}, "ack_requeue_false": {1, 0}, "reject_requeue_true": {3, 0}, "reject_requeue_false": {1, 2},
	} {
		path := "queues/%2F/" + mode
		admin.must("PUT", path+".dead", "")
		admin.must("PUT", path, `{"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"`+mode+`.dead"}}`)
		for i := range 3 {
			admin.send(mode, fmt.Sprint(i))
		}
		got := parsed[[]shownMessage](t, admin.must("POST", path+"/get", `{"count":"2","encoding":"auto","ackmode":"`+mode+`"}`).body)
		if fmt.Sprint(got) != "[{0 false} {1 false}]" {
			t.Errorf("%s: got %v", mode, got)
		}
		admin.shows(path+"?columns=messages,messages_ready", fmt.Sprintf(`{"messages":%[1]d,"messages_ready":%[1]d}`, want.left))
		admin.shows(path+".dead?columns=messages", fmt.Sprintf(`{"messages":%d}`, want.dead))
	}
}
