package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestDeadLettersOfAChangedQueueAreRedriven(t *testing.T) {
	t.Parallel()
	const messages = 2000
	c := testcluster.Start(t, 3)
	leader, follower := c.Leader(), c.Followers()[0]
	call := func(method, path, body string) string {
		status, answer := follower.HTTP(method, "/api/queues/%2F/"+path, body)
		if status/100 != 2 {
			t.Fatalf("%s %s: %d %s", method, path, status, answer)
		}
		return answer
	}
	channel := follower.Channel()
	declare(t, channel, "work")
	declare(t, channel, "dead")
	call("PUT", "work/arguments", `{"set": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}}`)
	declare(t, channel, "work") // as an application that has not heard of it would

	sendConfirmed(t, follower, "", "work", messages, noHeaders)
	work := subscribe(t, follower, "work", nil)
	for range messages {
		check(t, testcluster.Receive(t, "a delivery", work).Reject(false))
	}
	testcluster.Eventually(t, "all are dead", func() error { return atLeast(int64(declare(t, channel, "dead").Messages), messages) })
	call("POST", "dead/redrive", `{}`)
	leader.Kill()
	expectNumbers(t, work, 0, messages, func(_ int, d amqp.Delivery) {
		if d.RoutingKey != "work" || d.Headers["x-redrive-count"] != int64(1) {
			t.Fatalf("key %q, headers %v", d.RoutingKey, d.Headers)
		}
	})
	if left := declare(t, channel, "dead").Messages + declare(t, channel, "work").Messages; left != 0 {
		t.Fatalf("%d messages were doubled", left)
	}
}
