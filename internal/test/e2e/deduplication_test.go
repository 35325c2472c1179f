package e2e

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestWindowsAndHashesOutlastARestartOfAllNodes(t *testing.T) {
	t.Parallel()
	const messages = 300
	c := testcluster.Start(t, 3, smallLog...)
	channel := c.Nodes[0].Channel()
	check(t, channel.ExchangeDeclare("shards", "x-consistent-hash", true, false, false, false, nil))
	shards := map[string]amqp.Table{"unique": {"x-message-deduplication": true, "x-cache-ttl": int32(3_600_000)}, "plain": nil}
	for queue, arguments := range shards {
		declareWith(t, channel, queue, arguments)
		check(t, channel.QueueBind(queue, "1", "shards", false, nil))
	}
	send := func(n *testcluster.Node) (unique, plain int) {
		sendConfirmed(t, n, "shards", "", messages, func(number int) amqp.Table { return amqp.Table{"x-deduplication-header": strconv.Itoa(number)} })
		channel := n.Channel()
		unique, err := channel.QueuePurge("unique", false)
		check(t, err)
		plain, err = channel.QueuePurge("plain", false)
		check(t, err)
		return unique, plain
	}
	unique, plain := send(c.Nodes[0])
	if unique == 0 || plain == 0 || unique+plain != messages {
		t.Fatalf("the shards got %d and %d messages", unique, plain)
	}
	c.Kill()
	c.Start()
	if repeats, again := send(c.Nodes[1]); repeats != 0 || again != plain {
		t.Fatalf("after the restart %d repeats got through, and the other shard got %d messages, not %d", repeats, again, plain)
	}
}
