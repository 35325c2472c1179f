package api

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestStatusCodesAreRabbitMQs(t *testing.T) {
	admin := startNode(t)
	for _, step := range []struct {
		call, body string
		status     int
		text       string
	}{
		{"PUT queues/%2F/q", `{"durable":"true","name":"ignored"}`, 201, ""},
		{"PUT queues/%2F/q", `{"durable":true}`, 204, ""},
		{"PUT queues/%2F/q", `{}`, 400, `"reason":"inequivalent arg 'durable' for queue 'q' in vhost '/'`},
		{"PUT queues/%2F/q", `{`, 400, `"reason":"not_json"`},
		{"PUT queues/%2F/amq.q", ``, 401, "not_authorised"},
		{"PUT queues/none/q", ``, 404, "vhost_not_found"},
		{"PUT queues/%2F/" + strings.Repeat("n", 256), ``, 400, "255"},
		{"PUT vhosts/%FF", ``, 400, "not UTF-8"},
		{"GET queues/%2F/none", ``, 404, "Object Not Found"},
		{"GET nothing", ``, 404, "Object Not Found"},
		{"GET connections/", ``, 200, "[]"},
		{"POST queues", ``, 405, ""},
		{"POST bindings/%2F/e/amq.topic/q/none", `{}`, 404, "no queue 'none' in vhost '/'"},
		{"GET bindings/%2F/e/amq.topic/q/none", ``, 200, "[]"},
		{"POST exchanges/%2F/amq.default/publish", `{"routing_key":"q","properties":[],"payload":"a","payload_encoding":"string"}`, 200, `{"routed":true}`},
		{"POST exchanges/%2F/amq.direct/publish", `{"routing_key":"q","properties":{},"payload":"a","payload_encoding":"string"}`, 200, `{"routed":false}`},
		{"POST exchanges/%2F/amq.direct/publish", `{"routing_key":"q"}`, 400, "payload"},
		{"DELETE queues/%2F/q?if-empty=true", ``, 400, "not empty"},
		{"DELETE queues/%2F/q?if-empty=ture", ``, 400, "true or false"},
		{"DELETE queues/%2F/q/contents", ``, 204, ""},
		{"DELETE queues/%2F/q?if-empty=true", ``, 204, ""},
		{"DELETE queues/%2F/q", ``, 404, "Object Not Found"},
		{"PUT exchanges/%2F/x", ``, 201, ""},
		{"GET exchanges/%2F/x?columns=type,durable", ``, 200, `{"type":"direct","durable":false}`},
		{"PUT permissions/%2F/nobody", `{"configure":"","write":"","read":""}`, 400, ""},
		{"PUT policies/%2F/p", `{"pattern":"","definition":{"ha-mode":"all"}}`, 400, "ha-mode"},
		{"PUT vhost-limits/%2F/max-queues", `{"value":"7"}`, 204, ""},
		{"GET vhost-limits", ``, 200, `[{"vhost":"/","value":{"max-queues":7}}]`},
		{"GET aliveness-test/%2F", ``, 200, `{"status":"ok"}`},
		{"GET health/checks/port-listener/1", ``, 503, `"status":"failed"`},
	} {
		method, path, _ := strings.Cut(step.call, " ")
		admin.expect(method, path, step.body, step.status, step.text)
	}
}

func TestNamesAndArgumentsComeBackAsTheyWent(t *testing.T) {
	admin := startNode(t)
	const arguments = `{"x-max-length":5,"custom":{"list":[1,"1",1.5,true,null]}}`
	for _, name := range []string{"a/b", "a b+c%2F", "..", `<img src=x> "\`, "zoë 🐇", "detailed"} {
		path := "queues/%2F/" + url.PathEscape(name)
		admin.must("PUT", path, `{"arguments":`+arguments+`}`)
		admin.shows(path+"?columns=name,arguments", `{"name":`+encoded(t, name)+`,"arguments":`+arguments+`}`)

		between := "bindings/%2F/e/amq.topic/q/"
		location := admin.must("POST", between+url.PathEscape(name), `{"routing_key":`+encoded(t, name+".#")+`,"arguments":{"a":1}}`).header.Get("Location")
		admin.expect("DELETE", between+location, "", 204, "")
		admin.shows("exchanges/%2F/amq.topic/bindings/source", `[]`)
	}
}

func TestListsArePagedFilteredAndSorted(t *testing.T) {
	admin := startNode(t)
	// More than one query of the state reads, so that the seams are crossed.
	const count = 2500
	var queues []map[string]string
	for i := range count {
		queues = append(queues, map[string]string{"name": fmt.Sprintf("q%04d", i)})
	}
	admin.must("POST", "definitions/%2F", encoded(t, map[string]any{"queues": queues}))
	admin.send("q1234", "a")
	admin.send("q1234", "b")
	admin.send("q0007", "c")

	admin.shows("queues?columns=name", encoded(t, queues))
	page := func(query string, number, size, filtered int, items ...map[string]string) {
		t.Helper()
		admin.shows(fmt.Sprintf("queues/%%2F?columns=name&page=%d&page_size=%d&%s", number, size, query), encoded(t, map[string]any{
			"page": number, "page_size": size, "page_count": (filtered + size - 1) / size,
			"total_count": count, "filtered_count": filtered, "item_count": len(items), "items": append([]map[string]string{}, items...),
		}))
	}
	page("", 334, 3, count, queues[999:1002]...)
	page("sort=name&sort_reverse=true", 2, 2, count, queues[2497], queues[2496])
	page("sort=messages&sort_reverse=true", 1, 2, count, queues[1234], queues[7])
	page("sort=messages&sort_reverse=true", 2, 2, count, queues[0], queues[1])
	page("sort_reverse=true", 1, 1, count, queues[2499])
	page("name=Q249", 2, 8, 10, queues[2498:]...)
	page("name=%5Eq.999$&use_regex=true&pagination=false", 1, 100, 2, queues[999], queues[1999])
	page("name=none", 1, 100, 0)
	admin.expect("GET", "queues?page=26", "", 400, "page_out_of_range")
	admin.expect("GET", "queues?page=1&page_size=501", "", 400, "invalid_pagination_parameters")
	admin.expect("GET", "queues?page=1&name=(&use_regex=true", "", 400, "name")
	admin.shows("overview?columns=queue_totals.messages,object_totals.queues", `{"queue_totals":{"messages":3},"object_totals":{"queues":2500}}`)
}

func TestEveryNodeAnswersForTheCluster(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	var nodes []caller
	for _, node := range c.Nodes {
		nodes = append(nodes, guestOf(t, node))
	}
	for i := range 9 {
		writer, path := nodes[i%3], fmt.Sprintf("queues/%%2F/q%d", i)
		writer.must("PUT", path, `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
		writer.send(fmt.Sprint("q", i), "a")
		for _, reader := range nodes {
			reader.shows(path+"?columns=messages,members", `{"messages":1,"members":["node0","node1","node2"]}`)
		}
		writer.must("DELETE", path, "")
		nodes[(i+1)%3].expect("GET", path, "", 404, "")
	}

	testcluster.Eventually(t, "one node shows the resources of all", func() error {
		if got := nodes[0].must("GET", "nodes?columns=mem_used,mem_limit,disk_free,disk_free_limit,processors", "").body; strings.Contains(got, ":0") {
			return errors.New(got)
		}
		return nil
	})
	// A channel is open to its client before the log has it, and a declare follows it there.
	if err := c.Nodes[0].Channel().ExchangeDeclarePassive("amq.topic", "topic", true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	nodes[1].shows("connections?columns=node,channels", `[{"node":"node0","channels":1}]`)
	cookie, _, _ := strings.Cut(nodes[0].must("POST", "session", `{"username":"guest","password":"guest"}`).header.Get("Set-Cookie"), ";")
	nodes[2].as("", "").with("Cookie", cookie).must("GET", "whoami", "")

	nodes[0].expect("GET", "health/checks/node-is-quorum-critical", "", 200, "ok")
	c.Leader().Kill()
	survivor := guestOf(t, c.Leader())
	survivor.expect("GET", "health/checks/node-is-quorum-critical", "", 503, "no majority")
	c.Others(survivor.node)[0].Kill()
	testcluster.Eventually(t, "a node without a majority says so", func() error {
		if got := survivor.call("GET", "queues", ""); got.status != 503 {
			return errors.New(got.body)
		}
		return nil
	})
}

func TestListsWithoutNamesAreFilteredToo(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	connectPrivately(admin)
	admin.must("POST", "bindings/private/e/amq.topic/q/private", `{"routing_key":"order.#"}`)
	for query, found := range map[string]int{
		"bindings?name=TOPIC": 1, "bindings?name=order": 1, "bindings?name=private": 4, "bindings?name=none": 0,
		"consumers?name=private": 1, "consumers?name=none": 0,
	} {
		admin.expect("GET", query+"&page=1", "", 200, fmt.Sprintf(`"filtered_count":%d,`, found))
	}
}

func TestAnExclusiveQueueNamesItsOwner(t *testing.T) {
	admin := startNode(t)
	if _, err := admin.node.Channel().QueueDeclare("mine", false, false, true, false, nil); err != nil {
		t.Fatal(err)
	}
	owner := parsed[[]object](t, admin.must("GET", "connections?columns=name,peer_host,peer_port", "").body)[0]
	admin.shows("queues/%2F/mine?columns=owner_pid_details", encoded(t, object{"owner_pid_details": owner}))
}

// KEDA scales workers by these fields, and takes a missing one for zero.
func TestAnAutoscalerSeesCountsAndRates(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/jobs", "")
	const path = "queues/%2F/jobs?columns=messages,messages_ready,messages_unacknowledged"
	admin.shows(path+",message_stats.publish_details,message_stats.deliver_get_details",
		`{"messages":0,"messages_ready":0,"messages_unacknowledged":0,"message_stats":{"publish_details":{"rate":0},"deliver_get_details":{"rate":0}}}`)
	channel := admin.node.Channel()
	for range 3 {
		if err := channel.Publish("", "jobs", false, false, amqp091.Publishing{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, found, err := channel.Get("jobs", false); !found || err != nil {
		t.Fatal(found, err)
	}
	admin.shows(path, `{"messages":3,"messages_ready":2,"messages_unacknowledged":1}`)
	testcluster.Eventually(t, "publishing shows as a rate", func() error {
		admin.send("jobs", "more")
		if got := admin.must("GET", "queues/%2F/jobs?columns=message_stats.publish_details.rate", "").body; strings.Contains(got, `"rate":0}`) {
			return errors.New(got)
		}
		return nil
	})
}
