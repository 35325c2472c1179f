//go:build interop

package interop

import (
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestAMQP10Clients(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, 3)
	webSocket := testcluster.FreeAddrs(t).AMQP
	cluster.Nodes[0].Flags = append(cluster.Nodes[0].Flags, "--web-amqp-addr", webSocket)
	cluster.Start()
	follower := cluster.Followers()[0]
	echo(t, cluster.Leader().Channel(), "echo")
	t.Run("Qpid Proton", func(t *testing.T) {
		start(t, follower.URL(), python, "-m", "unittest", "--verbose", "proton_test").wait(0)
	})
	t.Run("rhea", func(t *testing.T) { start(t, follower.URL(), "node", "rhea_test.mjs").wait(0) })
	t.Run("rhea over WebSocket", func(t *testing.T) { start(t, follower.URL(), "node", "rhea_test.mjs", "ws://"+webSocket+"/ws").wait(0) })
}

// echo is a client of AMQP 0-9-1 that sends each message of a queue back to its reply_to, with a header added.
func echo(t *testing.T, channel *amqp091.Channel, queue string) {
	if _, err := channel.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	requests, err := channel.Consume(queue, "", true, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for m := range requests {
			// The client that waits for the reply reports a failure.
			_ = channel.Publish("", m.ReplyTo, false, false, amqp091.Publishing{
				CorrelationId: m.MessageId, ContentType: m.ContentType, Type: m.Type, Body: m.Body,
				Headers: amqp091.Table{"colour": m.Headers["colour"], "seen-by": "0-9-1"},
			})
		}
	}()
}
