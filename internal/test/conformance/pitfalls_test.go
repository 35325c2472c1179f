package conformance

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestInputsThatBrokeOtherBrokers(t *testing.T) {
	t.Parallel()
	url := testcluster.Start(t, 3).Followers()[0].URL()
	for name, test := range map[string]func(*testing.T, string){
		"implausible timestamp":       implausibleTimestamp,
		"empty body":                  emptyBody,
		"header of type s":            shortIntegerHeader,
		"frame-max of 4096":           smallFrames,
		"Celery's prefetch":           celeryPrefetch,
		"200 retries":                 longRetryLoop,
		"star before the end":         starMatchesOneWord,
		"bindings that share a key":   bindingsDifferingInArguments,
		"stale ack":                   staleAckAfterNackOfEverything,
		"expiry behind a get":         expiryBehindAGet,
		"republished x-death":         republishedDeadLetter,
		"full queues feed each other": mutualOverflow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, url)
		})
	}
}

func deadLettersTo(queue string, arguments amqp.Table) amqp.Table {
	arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "", queue
	return arguments
}

// deaths lists x-death as "queue reason count".
func deaths(message amqp.Delivery) (list []string) {
	entries, _ := message.Headers["x-death"].([]any)
	for _, entry := range entries {
		death, _ := entry.(amqp.Table)
		list = append(list, fmt.Sprintf("%v %v %v", death["queue"], death["reason"], death["count"]))
	}
	return list
}

func implausibleTimestamp(t *testing.T, url string) {
	c := connect(t, url)
	queue := c.declare("timestamps", nil)
	for _, seconds := range []int64{1 << 62, -1} {
		c.publish("", queue, amqp.Publishing{Timestamp: time.Unix(seconds, 0)})
		equal(t, "timestamp", c.take(queue).Timestamp.Unix(), seconds)
	}
}

func emptyBody(t *testing.T, url string) {
	var wire socket
	c := connectWith(t, url, wire.config(amqp.Config{}))
	queue := c.declare("empty", nil)
	c.fill(queue, "", "", "last")
	equal(t, "got", string(c.take(queue).Body), "")
	deliveries := c.consume(queue)
	equal(t, "consumed", string(c.next(deliveries).Body), "")
	equal(t, "consumed", string(c.next(deliveries).Body), "last")
	equal(t, "body frames", wire.bodyFrames.Load(), 1)
}

func shortIntegerHeader(t *testing.T, url string) {
	c := connect(t, url)
	queue := c.declare("short", nil)
	c.bind(queue, "amq.headers", "", amqp.Table{"level": int64(-2)})
	headers := amqp.Table{"level": int16(-2), "next": "field"}
	c.publish("amq.headers", "", amqp.Publishing{Headers: headers})
	equal(t, "headers", c.take(queue).Headers, headers)
}

func smallFrames(t *testing.T, url string) {
	body := bytes.Repeat([]byte("0123456789"), 30_000)
	var wire socket
	small, large := connectWith(t, url, wire.config(amqp.Config{FrameSize: 4096})), connect(t, url)
	queue := small.declare("frames", nil)
	for _, publisher := range []*client{small, large} {
		publisher.publish("", queue, amqp.Publishing{Body: body})
		equal(t, "body is intact", bytes.Equal(small.take(queue).Body, body), true)
	}
	equal(t, "largest frame", wire.largestFrame.Load(), 4096)
}

func celeryPrefetch(t *testing.T, url string) {
	c := connectWith(t, url, amqp.Config{Properties: amqp.Table{"product": "py-amqp"}})
	if version := fmt.Sprint(c.conn.Properties["version"]); !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(version) {
		t.Fatalf("version %q", version)
	}
	queue := c.declare("celery", nil)
	c.fill(queue, "a", "b", "c")
	check(t, c.Qos(1, 0, false))
	c.consume(queue)
	equal(t, "waiting", c.depth(queue), 2)
	check(t, c.Qos(2, 0, false))
	equal(t, "waiting", c.depth(queue), 1)
}

func longRetryLoop(t *testing.T, url string) {
	c := connect(t, url)
	c.declare("work", deadLettersTo("wait", amqp.Table{}))
	c.declare("wait", deadLettersTo("work", amqp.Table{"x-message-ttl": 0}))
	deliveries := c.consume("work")
	c.fill("work", "job")
	message := c.next(deliveries)
	for round := 1; round <= 200; round++ {
		check(t, message.Reject(false))
		message = c.next(deliveries)
		equal(t, "x-death", deaths(message), []string{fmt.Sprint("wait expired ", round), fmt.Sprint("work rejected ", round)})
	}
}

func starMatchesOneWord(t *testing.T, url string) {
	c := connect(t, url)
	c.bind(c.declare("long", nil), "amq.topic", "p.*.r.#", nil)
	c.bind(c.declare("brief", nil), "amq.topic", "p.*", nil)
	c.publish("amq.topic", "p.q.r", amqp.Publishing{})
	equal(t, "depths", []int{c.depth("long"), c.depth("brief")}, []int{1, 0})
}

func bindingsDifferingInArguments(t *testing.T, url string) {
	c := connect(t, url)
	queue, pdf, csv := c.declare("reports", nil), amqp.Table{"format": "pdf"}, amqp.Table{"format": "csv"}
	c.bind(queue, "amq.match", "key", pdf)
	c.bind(queue, "amq.match", "key", csv)
	check(t, c.QueueUnbind(queue, "key", "amq.match", pdf))
	c.publish("amq.match", "", amqp.Publishing{Headers: pdf})
	c.publish("amq.match", "", amqp.Publishing{Headers: csv})
	equal(t, "depth", c.depth(queue), 1)
	equal(t, "headers", c.take(queue).Headers, csv)
}

func staleAckAfterNackOfEverything(t *testing.T, url string) {
	c := connect(t, url)
	queue := c.declare("stale", nil)
	c.fill(queue, "a", "b", "c")
	deliveries := c.consume(queue)
	three := func() (seen []string) {
		for range 3 {
			message := c.next(deliveries)
			seen = append(seen, fmt.Sprintf("%d %s %t", message.DeliveryTag, message.Body, message.Redelivered))
		}
		return seen
	}
	equal(t, "at first", three(), []string{"1 a false", "2 b false", "3 c false"})
	check(t, c.Nack(0, true, true))
	equal(t, "after the nack", three(), []string{"4 a true", "5 b true", "6 c true"})
	check(t, c.Ack(1, false))
	refused(t, c.closing(), amqp.PreconditionFailed, "unknown delivery tag 1")
}

func expiryBehindAGet(t *testing.T, url string) {
	c := connect(t, url)
	expired := c.consume(c.declare("expired", nil))
	queue := c.declare("expiring", deadLettersTo("expired", amqp.Table{}))
	c.fill(queue, "A")
	c.publish("", queue, amqp.Publishing{Body: []byte("B"), Expiration: "100"})
	equal(t, "taken", string(c.take(queue).Body), "A")
	equal(t, "expired", string(c.next(expired).Body), "B")
}

func republishedDeadLetter(t *testing.T, url string) {
	c := connect(t, url)
	due := c.consume(c.declare("due", nil))
	queue := c.declare("delay", deadLettersTo("due", amqp.Table{"x-message-ttl": 1}))
	var headers amqp.Table
	for range 3 {
		c.publish("", queue, amqp.Publishing{Headers: headers})
		message := c.next(due)
		equal(t, "x-death", deaths(message), []string{"delay expired 1"})
		headers = message.Headers
	}
}

func mutualOverflow(t *testing.T, url string) {
	c := connect(t, url)
	c.declare("left", deadLettersTo("right", amqp.Table{"x-max-length": 1}))
	c.declare("right", deadLettersTo("left", amqp.Table{"x-max-length": 1}))
	c.fill("left", "a")
	c.fill("right", "b")
	c.fill("left", "c")
	equal(t, "depths", []int{c.depth("left"), c.depth("right")}, []int{1, 1})
}
