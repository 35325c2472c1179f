package opstest

import (
	"errors"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func call(t *testing.T, n *testcluster.Node, method, path, body string) {
	t.Helper()
	if status, answer := n.HTTP(method, path, body); status/100 != 2 {
		t.Fatalf("%s %s answers %d %s", method, path, status, answer)
	}
}

// writeRedrive leaves it waiting at a queue whose changed arguments make it full.
func writeRedrive(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	_, parkedErr := ch.QueueDeclare("parked", true, false, false, false, nil)
	_, narrowErr := ch.QueueDeclare("narrow", true, false, false, false, nil)
	must(t, errors.Join(parkedErr, narrowErr))
	publish(t, ch, "", "parked", "moved", "waiting")
	commit(t, ch)
	call(t, n, "PUT", "/api/queues/%2F/narrow/arguments", `{"set": {"x-max-length": 1}}`)
	call(t, n, "POST", "/api/queues/%2F/parked/redrive", `{"to": "narrow"}`)
	testcluster.Eventually(t, "one message has moved", func() error {
		if q, err := ch.QueueDeclarePassive("parked", true, false, false, false, nil); err != nil || q.Messages != 1 {
			return errors.Join(err, fmt.Errorf("%d are left", q.Messages))
		}
		return nil
	})
}

func checkRedrive(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	for _, arguments := range []amqp.Table{nil, {"x-max-length": 1}} { // the former ones, and the present
		if q, err := ch.QueueDeclare("narrow", true, false, false, false, arguments); err != nil || q.Messages != 1 {
			t.Fatalf("declared with %v, it has %d messages (%v)", arguments, q.Messages, err)
		}
	}
	for _, body := range []string{"moved", "waiting"} {
		if d := get(t, ch, "narrow", body); d.Headers["x-redrive-count"] != int64(1) {
			t.Errorf("%q has the headers %v", body, d.Headers)
		}
	}
	expectEmpty(t, ch, "parked", "narrow")
}
