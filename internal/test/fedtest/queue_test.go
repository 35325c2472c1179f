package fedtest

import (
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestQueueLinks(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1, "--password-hashing", "rabbitmq-sha256"), Start(t, "west", 1)
	t.Run("on demand", func(t *testing.T) { CheckQueueLink(t, east.In(t), west.In(t), "jobs") })

	t.Run("a pair leaves messages where they are", func(t *testing.T) {
		east, west := east.In(t), west.In(t)
		east.FollowQueue("pair", Object{"uri": west.URI()})
		west.FollowQueue("pair", Object{"uri": east.URI()})
		east.Send("", "pair", Numbers(1, 20)...)
		west.Expect("pair", Numbers(1, 10)...)
		west.AwaitReady("pair", 10)
		for _, d := range east.Take("pair", 10) {
			if path, _ := d.Headers["x-received-from"].([]any); len(path) != 2 {
				t.Fatalf("message %s has come by %v", d.Body, path)
			}
		}
	})

	t.Run("a lost ack repeats nothing at either site", func(t *testing.T) {
		east, west := east.In(t), west.In(t)
		path := NewProxy(t, east.Addrs().AMQP, 0)
		west.FollowQueue("once", Object{"uri": path.URI(), "reconnect-delay": 1})
		channel, done := west.Channel()
		defer done()
		deliveries, err := channel.Consume("once", "", true, false, false, false, nil)
		Check(t, err)
		expect := func(bodies []string) {
			for _, body := range bodies {
				if d := testcluster.Receive(t, "message "+body, deliveries); string(d.Body) != body {
					t.Fatalf("%q came in place of %q", d.Body, body)
				}
			}
		}
		east.AwaitConsumers("once", 1)
		path.Deafen()
		east.Send("", "once", Numbers(1, 100)...)
		expect(Numbers(1, 100))
		path.Cut()
		east.AwaitConsumers("once", 0)
		east.Nodes[0].Restart()
		east.Send("", "once", "own")
		east.Expect("once", "own")
		east.Send("", "once", Numbers(101, 1000)...)
		path.Heal()
		expect(Numbers(101, 1000))

		west.Delete(Route("policies", "once"))
		awaitNone(east, "queues", "federation: queue once")
	})
}
