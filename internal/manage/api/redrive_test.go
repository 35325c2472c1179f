package api

import (
	"fmt"
	"testing"
)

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
