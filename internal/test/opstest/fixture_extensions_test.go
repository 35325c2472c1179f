package opstest

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// Streams move their pages into the log once this many are full.
const pageRecords, pagesPerTick = 1024, 16

// writeStream fills one page in each of many streams, and keeps one of them.
// It must be the first step, because it counts on an idle log.
func writeStream(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	for i := range pagesPerTick {
		name := fmt.Sprint("stream", i)
		_, err := ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "stream"})
		must(t, errors.Join(err, ch.QueueBind(name, "s", "amq.direct", false, nil)))
	}
	must(t, ch.Confirm(false))
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, pageRecords))
	var before uint64
	for offset := range pageRecords {
		if offset == pageRecords-1 {
			before = awaitStatus(t, n, "it serves", func(s clusterStatus) bool { return s.Quorum }).Members[0].AppliedIndex
		}
		publish(t, ch, "amq.direct", "s", strconv.Itoa(offset))
		testcluster.Receive(t, "a confirm", confirms)
	}
	awaitStatus(t, n, "a tick has stored the pages", func(s clusterStatus) bool { return s.Members[0].AppliedIndex >= before+2 })
	for i := 1; i < pagesPerTick; i++ {
		_, err := ch.QueueDelete(fmt.Sprint("stream", i), false, false, false)
		must(t, err)
	}
}

func extendStream(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	send(t, ch, "", "stream0", strconv.Itoa(pageRecords), amqp.Table{"x-stream-filter-value": "last"})
	commit(t, ch)
}

func checkStream(t *testing.T, n *testcluster.Node) {
	for first, arguments := range map[int]amqp.Table{0: {}, pageRecords: {"x-stream-filter": "last"}} {
		ch := n.Channel()
		must(t, ch.Qos(2*pageRecords, 0, false))
		arguments["x-stream-offset"] = "first"
		deliveries, err := ch.Consume("stream0", "", false, false, false, false, arguments)
		must(t, err)
		for offset := first; offset <= pageRecords; offset++ {
			d := testcluster.Receive(t, "a message of the stream", deliveries)
			if string(d.Body) != strconv.Itoa(offset) || d.Headers["x-stream-offset"] != int64(offset) {
				t.Fatalf("offset %d has %q, with the headers %v", offset, d.Body, d.Headers)
			}
		}
	}
}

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

const spreadKeys = 16

func writeSpread(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	for key := range spreadKeys {
		publish(t, ch, "spread", strconv.Itoa(key), "")
	}
	commit(t, ch)
}

// checkSpread wants each key to go where it went before.
func checkSpread(t *testing.T, n *testcluster.Node) {
	writeSpread(t, n)
	ch, total := n.Channel(), 0
	for _, queue := range []string{"left", "right"} {
		counts := map[string]int{}
		for d, found, _ := ch.Get(queue, true); found; d, found, _ = ch.Get(queue, true) {
			counts[d.RoutingKey]++
		}
		for key, count := range counts {
			total++
			if count != 2 {
				t.Errorf("%s has the key %s %d times", queue, key, count)
			}
		}
	}
	if total != spreadKeys {
		t.Errorf("the queues have %d keys", total)
	}
}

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
