package api

import (
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

func TestDeadLettersWaitInSightUntilTheyCanGo(t *testing.T) {
	admin := startNode(t)
	const queue = "queues/%2F/jobs"
	const waiting = queue + "?columns=messages,messages_dlx,message_bytes_dlx,dead_letters_waiting_for"
	admin.must("PUT", queue, `{"arguments":{"x-dead-letter-exchange":"failed"}}`)
	admin.must("PUT", "queues/%2F/other", "")
	for _, text := range []string{"a", "b", "c", "d"} {
		admin.send("jobs", text)
	}
	reject := func() {
		admin.must("POST", queue+"/get", `{"count":9,"ackmode":"reject_requeue_false","encoding":"auto"}`)
	}
	reject()
	admin.shows(waiting, `{"messages":4,"messages_dlx":4,"message_bytes_dlx":4,"dead_letters_waiting_for":"The dead-letter exchange \"failed\" does not exist."}`)
	admin.shows("overview?columns=queue_totals.messages_dlx", `{"queue_totals":{"messages_dlx":4}}`)
	admin.expect("GET", queue+"/messages", "", 200, `"items":[]`)
	admin.expect("GET", queue+"/dead-letters?offset=1&count=1", "", 200, `"payload":"b","payload_encoding":"string","death":"rejected","waiting_for":"The dead`)

	stranger := admin.addUser("stranger", "management")
	admin.permit("%2F", "stranger", "^other$")
	stranger.expect("GET", queue+"/dead-letters", "", 401, "refused")
	stranger.expect("DELETE", queue+"/dead-letters", "", 401, "refused")
	stranger.expect("POST", queue+"/dead-letters/redrive", `{"to":"other"}`, 401, "refused")

	admin.expect("POST", queue+"/dead-letters/redrive", `{"messages":[1]}`, 400, "cannot be chosen")
	admin.expect("POST", queue+"/dead-letters/redrive", "", 202, `"dead_letters":true`)
	admin.awaits(queue, `"messages_ready":4`)
	reject()
	admin.send("jobs", "ready")
	admin.expect("DELETE", queue+"/dead-letters", "", 200, `{"purged":4}`)
	admin.shows(waiting, `{"messages":1,"messages_dlx":0,"message_bytes_dlx":0}`)
	admin.expect("DELETE", "queues/%2F/none/dead-letters", "", 404, "")

	reject()
	admin.must("PUT", "exchanges/%2F/failed", `{"type":"fanout"}`)
	admin.awaits(waiting, "to no queue")
	admin.must("POST", "bindings/%2F/e/failed/q/other", "")
	admin.awaits("queues/%2F/other/messages", `"payload":"ready"`)
}

func TestDropsAreCountedWhereTheyHappen(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/short", `{"arguments":{"x-max-length":1}}`)
	channel := admin.node.Channel()
	for _, key := range []string{"short", "short", "short", "nowhere"} {
		if err := channel.Publish("", key, false, false, amqp091.Publishing{}); err != nil {
			t.Fatal(err)
		}
	}
	if err := channel.Close(); err != nil {
		t.Fatal(err)
	}
	admin.must("DELETE", "queues/%2F/short/contents", "")
	const columns = "?columns=dropped.maxlen,dropped.purged,dropped.unroutable"
	admin.shows("queues/%2F/short"+columns, `{"dropped":{"maxlen":2,"purged":1,"unroutable":0}}`)
	admin.shows("exchanges/%2F/amq.default"+columns, `{"dropped":{"maxlen":0,"purged":0,"unroutable":1}}`)
	admin.shows("vhosts/%2F"+columns, `{"dropped":{"maxlen":2,"purged":1,"unroutable":1}}`)
	admin.shows("overview"+columns, `{"dropped":{"maxlen":2,"purged":1,"unroutable":1}}`)
	admin.addUser("outsider", "management").shows("overview"+columns, `{"dropped":{"maxlen":0,"purged":0,"unroutable":0}}`)
}
