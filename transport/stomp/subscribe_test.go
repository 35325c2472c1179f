package stomp

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestACumulativeAckSparesOtherSubscriptions(t *testing.T) {
	n := startNode(t)
	n.fill("other", "x")
	n.fill("q", "a", "b", "c")
	c := n.connect()
	c.Send("SUBSCRIBE", "id:other", "destination:/queue/other", "ack:client")
	c.ExpectMessage("x")
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/q", "ack:client")
	a, b := c.ExpectMessage("a"), c.ExpectMessage("b")
	c.ExpectMessage("c")
	c.Do("ACK", ackOf(b))
	n.awaitDepth("q", 0, 1)
	n.awaitDepth("other", 0, 1)
	c.Send("ACK", ackOf(a))
	c.ExpectError("not waiting")
	n.awaitDepth("q", 1, 0)
}

func TestNackAndPrefetchInEachVersion(t *testing.T) {
	n := startNode(t)
	for version, header := range map[string]string{"1.0": "message-id", "1.1": "message-id", "1.2": "id"} {
		c := n.connect("accept-version:" + version)
		c.Do("SUBSCRIBE", "id:dead", "destination:/queue/dead"+version)
		c.Do("SUBSCRIBE", "id:s", "destination:/queue/q"+version, "ack:client-individual", "prefetch-count:1",
			"x-dead-letter-exchange:", "x-dead-letter-routing-key:dead"+version)
		c.Publish("/queue/q"+version, "a")
		c.Publish("/queue/q"+version, "b")
		next := func(body string, headers ...string) string {
			t.Helper()
			return header + ":" + c.ExpectMessage(body, headers...).Headers["message-id"]
		}
		c.Send("NACK", next("a"))
		c.Send("ACK", next("a", "redelivered:true"))
		c.Send("NACK", next("b"), "requeue:False")
		c.ExpectMessage("b", "subscription:dead", "x-first-death-reason:rejected")
	}
}

func TestUnsubscribeGivesBackDeliveries(t *testing.T) {
	n := startNode(t)
	n.fill("q", "a", "b", "c")
	c := n.connect()
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/q", "ack:client-individual")
	a, b := c.ExpectMessage("a"), c.ExpectMessage("b")
	c.ExpectMessage("c")
	c.Send("ACK", ackOf(b))
	c.Do("UNSUBSCRIBE", "id:s", "durable:true") // which must not delete a shared queue
	n.awaitDepth("q", 2, 0)
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/q", "ack:client-individual")
	c.ExpectMessage("a", "redelivered:true")
	c.ExpectMessage("c")
	c.Send("ACK", ackOf(a))
	c.Send("ACK", ackOf(a), "receipt:late")
	c.ExpectError("returned to its queue", "receipt-id:late")
}

func TestADurableSubscriptionHasRabbitMQsQueue(t *testing.T) {
	n := startNode(t)
	const queue = "stomp-subscription-YX4Q6tlvd6mzkyLjuQUhCA" // as RabbitMQ 4.2.5 named it
	durable := []string{"id:s1", "destination:/topic/d.*", "durable:true", "auto-delete:false"}
	c := n.connect()
	c.Do("SUBSCRIBE", durable...)
	c.Do("DISCONNECT")
	c = n.connect()
	c.Publish("/topic/d.x", "kept")
	n.awaitDepth(queue, 1, 0)
	c.Send("SUBSCRIBE", durable...)
	c.ExpectMessage("kept")
	c.Do("UNSUBSCRIBE", "id:s1")
	if !n.hasQueue(queue) {
		t.Fatal("a plain UNSUBSCRIBE deleted the queue")
	}

	sharer := n.connect()
	sharer.Do("SUBSCRIBE", durable...)
	c.Do("SUBSCRIBE", durable...)
	c.Do("UNSUBSCRIBE", durable...)
	if n.hasQueue(queue) {
		t.Error("the queue is still there")
	}
	sharer.ExpectError(`cancelled the subscription "s1"`)
}

func TestARefusedSubscriptionLeavesNoQueue(t *testing.T) {
	n := startNode(t)
	n.Administer(command.PutTopicPermission{VHost: "/", User: "guest", Exchange: "amq.topic", Write: "^mine$", Read: "^mine$"})
	c := n.connect()
	c.Do("SUBSCRIBE", "id:1", "destination:/topic/mine")
	c.Send("SUBSCRIBE", "id:2", "destination:/topic/theirs", "auto-delete:false")
	c.ExpectError("theirs", "message:access_refused")
	n.Query(func(view command.View) {
		for queue := range view.Queues("/", "") {
			t.Errorf("%s is left", queue.Name)
		}
	})
	c = n.connect()
	c.Publish("/topic/theirs", "")
	c.ExpectError("theirs", "message:access_refused")
}

func TestStreams(t *testing.T) {
	c := startNode(t).connect()
	for _, body := range []string{"a", "b", "c"} {
		c.Publish("/queue/log", body, "x-queue-type:stream", "x-stream-filter-value:"+body)
	}
	read := []string{"destination:/amq/queue/log", "ack:client", "prefetch-count:1"}
	c.Send("SUBSCRIBE", append(read, "id:1", "x-stream-offset:offset=1")...)
	c.ExpectMessage("b", "x-stream-offset:1")
	c.Send("SUBSCRIBE", append(read, "id:2", "x-stream-offset:timestamp=0")...)
	c.ExpectMessage("a")
	c.Send("SUBSCRIBE", append(read, "id:3", "x-stream-offset:first", "x-stream-filter:x,c")...)
	c.ExpectMessage("c")
}

func TestUnsubscribeGivesBackMoreThanOneCommandTakes(t *testing.T) {
	n := startNode(t)
	const count = command.MaxDisposed + 1
	n.fill("q", slices.Repeat([]string{"m"}, count)...)
	c := n.connect()
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/q", "ack:client")
	for range count {
		c.ExpectMessage("m")
	}
	c.Do("UNSUBSCRIBE", "id:s")
	n.awaitDepth("q", count, 0)
	c.Do("DISCONNECT")
}

func TestAnAutoDeleteQueueCanBeSubscribedToAgain(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	for range 2 {
		c.Do("SUBSCRIBE", "id:0", "destination:/queue/q", "auto-delete:true")
		c.Do("UNSUBSCRIBE", "id:0")
		if n.hasQueue("q") {
			t.Fatal("the queue has outlived its subscription")
		}
	}
}
