package api

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestToolsFindWhatTheyAskOfRabbitMQ(t *testing.T) {
	admin := startNode(t)
	node := admin.node.Name
	admin.shows("version", `"4.2.0"`)
	admin.expect("GET", "feature-flags?columns=name,state", "", 200, `{"name":"stream_queue","state":"enabled"}`)
	admin.expect("PUT", "feature-flags/stream_queue/enable", "", 204, "")
	admin.expect("PUT", "feature-flags/khepri_db/enable", "", 400, "unsupported")
	admin.must("PUT", "global-parameters/cluster_tags", `{"value":{"region":"eu"}}`)
	admin.shows("overview?columns=disable_stats,cluster_tags", `{"disable_stats":false,"cluster_tags":{"region":"eu"}}`)
	admin.expect("POST", "rebalance/queues", "", 204, "")
	admin.expect("POST", "vhosts/%2F/start/"+node, "", 204, "")
	admin.expect("POST", "vhosts/%2F/start/nobody", "", 404, "")
	admin.shows("health/checks/quorum-queues-without-elected-leaders/vhost/%2F/pattern/q", `{"status":"ok"}`)
	admin.expect("PUT", "vhosts/traced", `{"tracing":true}`, 201, "")
	admin.expect("GET", "vhosts/traced", "", 200, `"tracing":true`)
	admin.expect("PUT", "vhosts/traced", `{"tracing":false}`, 204, "")
	type memory struct {
		Memory struct{ Total struct{ RSS int64 } }
	}
	if got := admin.must("GET", "nodes/"+node+"/memory", "").body; parsed[memory](t, got).Memory.Total.RSS < 1<<20 {
		t.Errorf("the memory is %s", got)
	}

	admin.must("PUT", "queues/%2F/q", "")
	admin.shows("queues/%2F/q?columns=head_message_timestamp", `{"head_message_timestamp":null}`)
	for _, timestamp := range []int{17, 18} {
		message := fmt.Sprintf(`{"routing_key":"q","properties":{"timestamp":%d},"payload":"","payload_encoding":"string"}`, timestamp)
		admin.expect("POST", "exchanges/%2F//publish", message, 200, `{"routed":true}`)
	}
	admin.shows("queues?columns=head_message_timestamp", `[{"head_message_timestamp":17}]`)
	admin.expect("DELETE", "queues/%2F/q/contents?report=true", "", 200, `{"purged":2}`)
}

func TestASearchFindsClientsByUserAndName(t *testing.T) {
	admin := startNode(t)
	conn, err := amqp091.DialConfig(admin.node.URL(), amqp091.Config{Properties: amqp091.Table{"connection_name": "billing"}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Channel(); err != nil {
		t.Fatal(err)
	}
	for _, list := range []string{"connections", "channels"} {
		for query, count := range map[string]int{"name=BILL&search=true": 1, "name=guest&search=true": 1, "name=bill": 0, "name=other&search=true": 0} {
			admin.expect("GET", list+"?page=1&"+query, "", 200, fmt.Sprintf(`"filtered_count":%d`, count))
		}
	}
}

func TestHeadersKeepTheirTypesFromBrowseToPublish(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/q", "")
	headers := amqp091.Table{
		"plain": "text", "yes": true, "small": int8(-3), "byte": byte(200), "short": int16(-4), "int": int32(5), "long": int64(6), "huge": int64(1<<53 + 1),
		"float": float32(0.1), "double": 2.0, "price": amqp091.Decimal{Scale: 2, Value: -314}, "at": time.Unix(17, 0), "raw": []byte{0xff, 0},
		"latin": "caf\xe9", "list": []any{time.Unix(1, 0)}, "table": amqp091.Table{"n": int16(1)},
	}
	channel := admin.node.Channel()
	deliveries, err := channel.Consume("q", "", false, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	admin.must("PUT", "queues/%2F/held", "")
	if err := channel.Publish("", "held", false, false, amqp091.Publishing{Headers: headers}); err != nil {
		t.Fatal(err)
	}
	if _, err := channel.QueueDeclarePassive("held", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	shown := parsed[struct{ Items []object }](t, admin.must("GET", "queues/%2F/held/messages", "").body).Items[0]
	if typed := shown["typed_headers"].(object); len(typed) != len(headers)-3 {
		t.Errorf("the typed headers are %v", typed)
	}
	shown["routing_key"] = "q"
	admin.must("POST", "exchanges/%2F/amq.default/publish", encoded(t, shown))
	if got := testcluster.Receive(t, "the copy", deliveries).Headers; !reflect.DeepEqual(got, headers) {
		t.Errorf("the copy has\n%#v, not\n%#v", got, headers)
	}
	for typed, want := range map[string]string{
		`{"type":"byte","value":"128"}`: "no value of the type byte", `{"type":"date","value":"1"}`: "timestamp", `{"type":"table","value":"/w=="}`: "malformed",
	} {
		admin.expect("POST", "exchanges/%2F/amq.match/explain", `{"typed_headers":{"h":`+typed+`}}`, 400, want)
	}
}

func TestLoginsAreCountedHashedAndDeletedInBulk(t *testing.T) {
	admin := startNode(t, "--max-connections", "1")
	hash := parsed[struct{ OK string }](t, admin.must("GET", "auth/hash_password/s%2Fcret", "").body).OK
	admin.must("PUT", "users/ann", fmt.Sprintf(`{"password_hash":%q,"tags":"management"}`, hash))
	admin.as("ann", "s/cret").must("GET", "whoami", "")
	admin.as("ann", "wrong").expect("GET", "whoami", "", 401, "")
	admin.shows("health/checks/reached-target-cluster-size", `{"status":"ok"}`)
	admin.shows("health/checks/below-node-connection-limit", `{"status":"ok"}`)
	admin.node.Dial()
	admin.expect("GET", "health/checks/below-node-connection-limit", "", 503, "limit is reached")
	admin.expect("GET", "auth/attempts/"+admin.node.Name, "", 200, `"auth_attempts_failed":1`)
	admin.expect("GET", "auth/attempts/"+admin.node.Name, "", 200, `{"protocol":"amqp091","auth_attempts":1,"auth_attempts_failed":0,`)

	admin.addUser("bob", "")
	admin.expect("POST", "users/bulk-delete", `{"users":["ann","guest"]}`, 400, "no administrator")
	admin.expect("POST", "users/bulk-delete", `{"users":["ann","nobody","bob"]}`, 204, "")
	admin.shows("users?columns=name", `[{"name":"guest"}]`)
}

func TestAProtectedVHostStays(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "vhosts/v", "")
	admin.expect("POST", "vhosts/v/deletion/protection", "{}", 204, "")
	admin.must("PUT", "vhosts/v", `{"description":"still protected"}`)
	admin.expect("DELETE", "vhosts/v", "", 412, "protected from deletion")
	exported := admin.must("GET", "definitions", "").body
	admin.expect("DELETE", "vhosts/v/deletion/protection", "", 204, "")
	admin.expect("DELETE", "vhosts/v", "", 204, "")
	admin.must("POST", "definitions", exported)
	admin.shows("vhosts/v?columns=protected_from_deletion", `{"protected_from_deletion":true}`)
}

func TestAQueueShowsItsDeliveryLimitAndCapacity(t *testing.T) {
	admin := startNode(t)
	admin.must("POST", "definitions/%2F", `{"queues":[{"name":"a"},{"name":"b","type":"quorum","arguments":{"x-delivery-limit":20}},{"name":"c","type":"quorum","arguments":{"x-delivery-limit":-1}}]}`)
	if _, err := admin.node.Channel().Consume("a", "", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	admin.shows("queues?columns=delivery_limit,consumer_capacity",
		`[{"consumer_capacity":1},{"delivery_limit":20,"consumer_capacity":0},{"delivery_limit":"unlimited","consumer_capacity":0}]`)
}
