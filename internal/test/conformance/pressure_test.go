package conformance

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestOneNodesLowDiskBlocksPublishersOnAnother(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	healthy, short := cluster.Leader(), cluster.Followers()[0]
	publisher, consumer := connect(t, healthy.URL()), connect(t, healthy.URL())
	notices := publisher.conn.NotifyBlocked(make(chan amqp.Blocking, 8))
	publisher.fill(publisher.declare("jobs", nil), "before")

	short.Flags = []string{"--disk-free-limit", "1000000GiB"}
	short.Restart()
	_, notice := publishUntilBlocked(publisher, notices)
	equal(t, "notice", notice, amqp.Blocking{Active: true, Reason: "low on disk"})
	check(t, publisher.Publish("", "jobs", false, false, amqp.Publishing{Body: []byte("during")}))
	check(t, consumer.take("jobs").Ack(false))
	equal(t, "depth during the alarm", consumer.depth("jobs"), 0)

	short.Flags = nil
	short.Restart()
	equal(t, "notice", testcluster.Receive(t, "connection.unblocked", notices), amqp.Blocking{})
	equal(t, "the publish that waited", string(consumer.take("jobs").Body), "during")
}

// publishUntilBlocked returns the latest publish.
func publishUntilBlocked(c *client, notices <-chan amqp.Blocking) (latest *amqp.DeferredConfirmation, notice amqp.Blocking) {
	testcluster.Eventually(c.t, "the publisher is blocked", func() (err error) {
		latest, err = c.PublishWithDeferredConfirm("", "nowhere", false, false, amqp.Publishing{})
		check(c.t, err)
		select {
		case notice = <-notices:
			return nil
		case <-latest.Done():
			return fmt.Errorf("publish %d was confirmed", latest.DeliveryTag)
		}
	})
	return latest, notice
}

func TestTheMemoryAlarmRefusesDeclaresAndClearsByItself(t *testing.T) {
	t.Parallel()
	url := testcluster.Start(t, 1, "--memory-limit", "48MiB").Nodes[0].URL()
	publisher, admin := connect(t, url), connect(t, url)
	notices := publisher.conn.NotifyBlocked(make(chan amqp.Blocking, 64))
	ballast := amqp.Table{"note": make([]byte, 100<<10)} // a queue's arguments stay in memory
	queues := 0
	for ; queues < 2000; queues++ {
		if err := admin.tryDeclare(strconv.Itoa(queues), ballast); err != nil {
			refused(t, err, amqp.ResourceError, "low on memory")
			break
		}
	}
	equal(t, "refused before twice the limit", queues < 960, true)
	admin = connect(t, url)
	waiting, notice := publishUntilBlocked(publisher, notices)
	equal(t, "notice", notice, amqp.Blocking{Active: true, Reason: "low on memory"})

	for i := range queues {
		_, err := admin.QueueDelete(strconv.Itoa(i), false, false, true)
		check(t, err)
	}
	equal(t, "notice", testcluster.Receive(t, "connection.unblocked", notices), amqp.Blocking{})
	testcluster.Receive(t, "the publish that waited", waiting.Done())
	equal(t, "confirmed", waiting.Acked(), true)
}

// The node would block its publisher for good if it kept the backlog in memory.
func TestAClientThatStopsReadingCostsBoundedMemory(t *testing.T) {
	t.Parallel()
	const messages, messageBytes = 160, 1 << 20
	url := testcluster.Start(t, 1, "--memory-limit", "128MiB").Nodes[0].URL()
	var wire socket
	deaf, other := connectWith(t, url, wire.config(amqp.Config{})), connect(t, url)
	backlog, err := deaf.Consume(deaf.declare("backlog", nil), "", true, false, false, false, nil)
	check(t, err)
	other.declare("other", nil)

	func() {
		wire.deaf.Lock()
		defer wire.deaf.Unlock()
		body := make([]byte, messageBytes)
		for i := range messages {
			other.publish("", "backlog", amqp.Publishing{Body: body, MessageId: strconv.Itoa(i)})
		}
		other.fill("other", "passes")
		equal(t, "the other client's message", string(other.take("other").Body), "passes")
	}()
	for i := range messages {
		equal(t, "once it reads again", deaf.next(backlog).MessageId, strconv.Itoa(i))
	}
}

func TestAClientThatNeverAcksLosesItsChannel(t *testing.T) {
	t.Parallel()
	url := testcluster.Start(t, 1, "--ack-timeout", "1s", "--max-unacked-per-channel", "2").Nodes[0].URL()
	hoarder, other := connect(t, url), connect(t, url)
	other.fill(other.declare("jobs", nil), "a", "b", "c")
	hoarder.consume("jobs")
	refused(t, hoarder.closing(), amqp.PreconditionFailed, "Timeout value used: 1000 ms")
	testcluster.Eventually(t, "all are back", func() error {
		if depth := other.depth("jobs"); depth != 3 {
			return fmt.Errorf("depth %d", depth)
		}
		return nil
	})
	var redelivered []bool
	for range 3 {
		message, _, err := other.Get("jobs", true)
		check(t, err)
		redelivered = append(redelivered, message.Redelivered)
	}
	equal(t, "redelivered", redelivered, []bool{true, true, false})
}

func TestAClientMayWriteAByteAtATime(t *testing.T) {
	t.Parallel()
	wire := socket{dribbles: true}
	c := connectWith(t, testcluster.Start(t, 1).Nodes[0].URL(), wire.config(amqp.Config{FrameSize: 4096}))
	body := strings.Repeat("slow", 1100)
	c.fill(c.declare("slow", nil), body)
	equal(t, "body", string(c.take("slow").Body), body)
}
