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
