package e2e

import (
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func declareWith(t *testing.T, channel *amqp.Channel, queue string, arguments amqp.Table) amqp.Queue {
	t.Helper()
	q, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(t, err)
	return q
}

// sendConfirmed returns once all the messages are confirmed. Each body is its number, and so is an empty key.
func sendConfirmed(t *testing.T, n *testcluster.Node, exchange, key string, count int, headers func(number int) amqp.Table) {
	t.Helper()
	channel := n.Channel()
	check(t, channel.Confirm(false))
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, count))
	for number := range count {
		text, routingKey := strconv.Itoa(number), key
		if key == "" {
			routingKey = text
		}
		check(t, channel.Publish(exchange, routingKey, false, false, amqp.Publishing{Body: []byte(text), Headers: headers(number)}))
	}
	for range count {
		if !testcluster.Receive(t, "a confirm", confirms).Ack {
			t.Fatal("a message was not confirmed")
		}
	}
}

func noHeaders(int) amqp.Table { return nil }

func subscribe(t *testing.T, n *testcluster.Node, queue string, arguments amqp.Table) <-chan amqp.Delivery {
	t.Helper()
	channel := n.Channel()
	check(t, channel.Qos(1000, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, arguments)
	check(t, err)
	return deliveries
}

// expectNumbers acks the messages with the numbers from first up to end, which must come in order.
func expectNumbers(t *testing.T, deliveries <-chan amqp.Delivery, first, end int, inspect func(number int, d amqp.Delivery)) {
	t.Helper()
	for number := first; number < end; number++ {
		d := testcluster.Receive(t, "a delivery", deliveries)
		if string(d.Body) != strconv.Itoa(number) {
			t.Fatalf("got message %q, want %d", d.Body, number)
		}
		if inspect(number, d); number%100 == 99 || number == end-1 {
			check(t, d.Ack(true))
		}
	}
}

func TestDelaysAndRetriesOutlastTheLeader(t *testing.T) {
	t.Parallel()
	const messages, wait = 200, 3 * time.Second
	c := testcluster.Start(t, 3)
	leader, follower := c.Leader(), c.Followers()[0]
	channel := follower.Channel()
	check(t, channel.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	declare(t, channel, "delayed")
	check(t, channel.QueueBind("delayed", "", "later", false, nil))
	declareWith(t, channel, "retried", amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": wait.Milliseconds()})
	sendConfirmed(t, leader, "", "retried", 1, noHeaders)
	delayed, retried := subscribe(t, follower, "delayed", nil), subscribe(t, follower, "retried", nil)

	began := time.Now()
	check(t, testcluster.Receive(t, "the first try", retried).Nack(false, true))
	sendConfirmed(t, leader, "later", "", messages, func(int) amqp.Table { return amqp.Table{"x-delay": wait.Milliseconds()} })
	leader.Kill()
	for pending := []<-chan amqp.Delivery{delayed, retried}; pending[0] != nil || pending[1] != nil; {
		var d amqp.Delivery
		select {
		case d = <-pending[0]:
			pending[0] = nil
		case d = <-pending[1]:
			pending[1] = nil
		case <-time.After(testcluster.Patience):
			t.Fatal("a message never came")
		}
		if waited := time.Since(began); waited < wait || string(d.Body) != "0" {
			t.Fatalf("message %q came through %q after %v", d.Body, d.Exchange, waited)
		}
	}
	expectNumbers(t, delayed, 1, messages, func(_ int, d amqp.Delivery) {
		if d.Headers["x-delay"] != -wait.Milliseconds() {
			t.Fatalf("x-delay is %v", d.Headers["x-delay"])
		}
	})
}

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

// There are enough messages for most of the stream's index to be in the log.
func TestAStreamReplaysFromANodeThatGotItBySnapshot(t *testing.T) {
	t.Parallel()
	const messages = 20_000
	c := testcluster.Start(t, 3, smallLog...)
	away := c.Followers()[0]
	stayed := c.Others(away)
	away.Kill()
	declareWith(t, stayed[0].Channel(), "events", amqp.Table{"x-queue-type": "stream"})
	sendConfirmed(t, stayed[0], "", "events", messages, noHeaders)
	traffic := startLoad(t, stayed...)
	outrunTrailingLog(t, c, traffic)
	traffic.finish()

	c.Start()
	away.AwaitLog(installed)
	away.Restart()
	for start, first := range map[any]int{"first": 0, int64(messages - 5000): messages - 5000} {
		expectNumbers(t, subscribe(t, away, "events", amqp.Table{"x-stream-offset": start}), first, messages, func(number int, d amqp.Delivery) {
			if d.Headers["x-stream-offset"] != int64(number) {
				t.Fatalf("message %d has offset %v", number, d.Headers["x-stream-offset"])
			}
		})
	}
}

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
