package opstest

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func sendKeyed(t *testing.T, ch *amqp.Channel, key, body string) {
	t.Helper()
	send(t, ch, "once", "", body, amqp.Table{"x-deduplication-header": key})
	send(t, ch, "", "unique", body, amqp.Table{"x-deduplication-header": key})
}

func writeKeys(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	sendKeyed(t, ch, "old", "first")
	commit(t, ch)
}

func checkKeys(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	sendKeyed(t, ch, "old", "repeat")
	sendKeyed(t, ch, "new", "second")
	for _, queue := range []string{"filtered", "unique"} {
		get(t, ch, queue, "first")
		get(t, ch, queue, "second")
		expectEmpty(t, ch, queue)
	}
}
