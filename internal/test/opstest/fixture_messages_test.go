package opstest

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// largeBody is staged in several chunks.
var largeBody = strings.Repeat("0123456789", 14000)

// manyBodies are enough for a queue to seal a run of them.
var manyBodies = func() (bodies []string) {
	for i := range 300 {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}()

// consumeMany returns the last of them.
func consumeMany(t *testing.T, ch *amqp.Channel, queue string) (d amqp.Delivery) {
	t.Helper()
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	must(t, err)
	for _, body := range manyBodies {
		d = testcluster.Receive(t, "a message of "+queue, deliveries)
		if string(d.Body) != body {
			t.Fatalf("%s has %.20q next, want %q", queue, d.Body, body)
		}
	}
	return d
}

var richMessage = amqp.Publishing{
	Body: []byte("rich"), ContentType: "text/plain", DeliveryMode: amqp.Persistent, CorrelationId: "42",
	Headers: amqp.Table{"list": []any{int32(1), "two"}, "nested": amqp.Table{"flag": true}},
}

func writeBacklog(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	publish(t, ch, "", "plain", "acked", largeBody, "")
	must(t, ch.Publish("", "plain", false, false, richMessage))
	publish(t, ch, "", "plain", manyBodies...)
	must(t, get(t, ch, "plain", "acked").Ack(false))
	commit(t, ch)
}

func writeMessages(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	publish(t, ch, "events", "order.paid", "shared")
	for _, priority := range []uint8{1, 5} {
		must(t, ch.Publish("", "urgent", false, false, amqp.Publishing{Priority: priority, Body: fmt.Append(nil, "priority ", priority)}))
	}
	must(t, get(t, ch, "urgent", "priority 5").Nack(false, true))
	publish(t, ch, "", "risky", "rejected")
	must(t, get(t, ch, "risky", "rejected").Reject(false))
	commit(t, ch)
}

func checkMessages(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	get(t, ch, "plain", largeBody)
	get(t, ch, "plain", "")
	if d := get(t, ch, "plain", "rich"); d.ContentType != richMessage.ContentType || d.CorrelationId != richMessage.CorrelationId ||
		d.DeliveryMode != richMessage.DeliveryMode || !reflect.DeepEqual(d.Headers, richMessage.Headers) || d.Redelivered {
		t.Errorf("the properties are %+v", d)
	}
	consumeMany(t, ch, "plain")
	for _, queue := range []string{"orders", "audit"} {
		if d := get(t, ch, queue, "shared"); d.Exchange != "events" || d.RoutingKey != "order.paid" {
			t.Errorf("%s got it from %q with the key %q", queue, d.Exchange, d.RoutingKey)
		}
	}
	if !get(t, ch, "urgent", "priority 5").Redelivered || get(t, ch, "urgent", "priority 1").Redelivered {
		t.Error("only the requeued message should be marked redelivered")
	}
	if d := get(t, ch, "dead", "rejected"); d.Headers["x-first-death-reason"] != "rejected" || d.Headers["x-death"] == nil {
		t.Errorf("a dead letter has the headers %v", d.Headers)
	}
	expectEmpty(t, ch, "plain", "orders", "audit", "urgent", "risky", "dead")
}

// writeSessions leaves its connections open. What they hold must not outlive the cluster.
func writeSessions(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	_, exclusiveErr := ch.QueueDeclare("exclusive", false, false, true, false, nil)
	_, consumeErr := ch.Consume("exclusive", "owner", false, false, false, false, nil)
	_, queueErr := ch.QueueDeclare("held", true, false, false, false, nil)
	must(t, errors.Join(exclusiveErr, consumeErr, queueErr, ch.ExchangeDeclare("transient", "direct", false, false, false, false, nil)))
	publish(t, ch, "", "exclusive", "consumed")
	commit(t, ch)

	tx := n.Channel()
	must(t, tx.Tx())
	publish(t, tx, "", "held", "unacked", "committed")
	must(t, tx.TxCommit())
	must(t, get(t, tx, "held", "unacked").Ack(false))
	publish(t, tx, "", "held", "uncommitted")
	commit(t, tx)
}

func checkSessions(t *testing.T, n *testcluster.Node) {
	for _, gone := range []string{"queues/%2F/exclusive", "exchanges/%2F/transient"} {
		if status, _ := n.HTTP("GET", "/api/"+gone, ""); status != http.StatusNotFound {
			t.Errorf("%s answers %d", gone, status)
		}
	}
	ch := n.Channel()
	if !get(t, ch, "held", "unacked").Redelivered {
		t.Error("a message that was out is not marked redelivered")
	}
	get(t, ch, "held", "committed")
	expectEmpty(t, ch, "held")
}

var timedQueues = []string{"expired", "delayed", "retried"}

func writeTimers(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	_, expiredErr := ch.QueueDeclare("expired", true, false, false, false, nil)
	_, expiringErr := ch.QueueDeclare("expiring", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "expired"})
	must(t, errors.Join(expiredErr, expiringErr))
	must(t, ch.Publish("", "expiring", false, false, amqp.Publishing{Expiration: fmt.Sprint(fixtureDelay.Milliseconds()), Body: []byte("late")}))
	for _, body := range manyBodies {
		send(t, ch, "later", "", body, amqp.Table{"x-delay": fixtureDelay.Milliseconds()})
	}
	publish(t, ch, "", "retried", "late")
	must(t, get(t, ch, "retried", "late").Reject(true))
	commit(t, ch)
}

func checkTimers(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	if d := get(t, ch, "expired", "late"); d.Headers["x-first-death-reason"] != "expired" {
		t.Errorf("an expired message has the headers %v", d.Headers)
	}
	if d := consumeMany(t, ch, "delayed"); d.Headers["x-delay"] != -fixtureDelay.Milliseconds() {
		t.Errorf("a delayed message has the headers %v", d.Headers)
	}
	if !get(t, ch, "retried", "late").Redelivered {
		t.Error("a retried message is not marked redelivered")
	}
	expectEmpty(t, ch, append(timedQueues, "expiring")...)
}
