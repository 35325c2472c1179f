package metrics_test

import (
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestAVHostShowsItsUsageAndLimits(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1).Nodes
	if status, answer := nodes[0].HTTP("PUT", "/api/vhost-limits/%2F/max-stored-bytes", `{"value":4}`); status != 204 {
		t.Fatal(status, answer)
	}
	channel := nodes[0].Channel()
	_, err := channel.QueueDeclare("jobs", true, false, false, false, nil)
	check(t, err)
	check(t, channel.Publish("", "jobs", false, false, amqp091.Publishing{Body: []byte("hello")}))
	awaitSums(t, nodes, "/metrics", map[string]float64{
		`warren_vhost_stored_bytes{vhost="/"}`: 14, `warren_vhost_blocked{vhost="/"}`: 1,
		`warren_vhost_limit{limit="max-stored-bytes",vhost="/"}`: 4, "warren_vhost_messages_published_total": 1,
	})
}
