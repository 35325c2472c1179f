package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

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
