//go:build interop

package interop

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/fedtest"
)

func TestLinksWithRabbitMQ(t *testing.T) {
	rabbit := startRabbitMQ(t, "rabbitmq_management, rabbitmq_federation, rabbitmq_federation_management, rabbitmq_consistent_hash_exchange")
	warren := fedtest.Start(t, "warren", 1)

	t.Run("a pair does not loop", func(t *testing.T) {
		sites := []*fedtest.Site{rabbit.In(t), warren.In(t)}
		for _, s := range sites {
			s.Inbox("pair")
		}
		for i, s := range sites {
			s.Follow("pair", fedtest.Object{"uri": sites[1-i].URI(), "max-hops": 5})
			s.AwaitLink("pair", "runs", fedtest.Runs)
		}
		// An echo of a message would come before the next one from that site.
		for i, body := range fedtest.Numbers(1, 4) {
			sites[i%2].Send("pair", "", body)
			sites[0].Expect("pair", body)
			sites[1].Expect("pair", body)
		}
	})
	t.Run("pull", func(t *testing.T) { fedtest.CheckShovels(t, rabbit.Site, warren, warren) })
	t.Run("push", func(t *testing.T) { fedtest.CheckShovels(t, warren, rabbit.Site, warren) })
	t.Run("backlogs", func(t *testing.T) { fedtest.CheckBacklogs(t, rabbit.Site, warren) })
	t.Run("deep headers", func(t *testing.T) { checkDeepHeaders(t, rabbit.In(t), warren.In(t)) })
	t.Run("hash at RabbitMQ", func(t *testing.T) { checkHashIsSpared(t, rabbit.In(t), warren.In(t)) })
	t.Run("hash at Warren", func(t *testing.T) { fedtest.CheckHashIsCopied(t, warren.In(t), rabbit.In(t), "copied") })
	t.Run("a buffer with a limit of -1", func(t *testing.T) { checkUnlimitedBuffer(t, rabbit.In(t), warren.In(t)) })
	t.Run("a full RabbitMQ downstream", func(t *testing.T) { fedtest.CheckFullDownstream(warren.In(t), rabbit.In(t), "full") })
	t.Run("RabbitMQ upstream", func(t *testing.T) { checkLink(t, rabbit.In(t), fedtest.Start(t, "down", 1), "from-rabbit") })
	t.Run("RabbitMQ downstream", func(t *testing.T) { checkLink(t, fedtest.Start(t, "up", 1), rabbit.In(t), "to-rabbit") })
	t.Run("a queue from RabbitMQ", func(t *testing.T) { fedtest.CheckQueueLink(t, rabbit.In(t), warren.In(t), "queue-in") })
	t.Run("a queue to RabbitMQ", func(t *testing.T) { fedtest.CheckQueueLink(t, warren.In(t), rabbit.In(t), "queue-out") })
	checkRestarts(t, rabbit, warren)
}

// checkRestarts kills each broker in turn, while links and shovels run both ways.
func checkRestarts(t *testing.T, rabbit *rabbitMQ, warren *fedtest.Site) {
	quorum := fedtest.Object{"x-queue-type": "quorum"}
	ways := []struct {
		name     string
		from, to *fedtest.Site
	}{{"out", warren, rabbit.Site}, {"in", rabbit.Site, warren}}
	for _, w := range ways {
		w.from.Queue("shovel-"+w.name, quorum)
		w.to.Queue("shovel-"+w.name, quorum)
		warren.Shovel(w.name, fedtest.Object{
			"src-uri": w.from.URI(), "src-queue": "shovel-" + w.name, "dest-uri": w.to.URI(), "dest-queue": "shovel-" + w.name, "reconnect-delay": 1,
		})
		w.to.Inbox("link-" + w.name)
		w.to.Follow("link-"+w.name, fedtest.Object{"uri": w.from.URI(), "reconnect-delay": 1, "resource-cleanup-mode": "never"})
		w.to.AwaitLink("link-"+w.name, "runs", fedtest.Runs)
	}
	rabbit.awaitRegistered("shovel-out")
	rabbit.awaitRegistered("shovel-in")
	sent := map[string]int{}
	send := func(way int) {
		t.Helper()
		w := ways[way]
		bodies := fedtest.Numbers(sent[w.name]+1, sent[w.name]+2000)
		w.from.Send("link-"+w.name, "", bodies...)
		w.from.Send("", "shovel-"+w.name, bodies...)
		sent[w.name] += len(bodies)
	}

	send(1)
	send(0)
	rabbit.kill()
	send(0)
	warren.AwaitShovel("in", "has lost its source", fedtest.Fails("connect to"))
	rabbit.run()
	send(0)
	warren.AwaitShovel("in", "runs, so its queue has a leader again", fedtest.Runs)
	send(1)
	warren.Nodes[0].Kill()
	send(1)
	warren.Nodes[0].Restart()

	for _, w := range ways {
		w.to.In(t).Account("shovel-"+w.name, fedtest.Numbers(1, sent[w.name]))
		w.to.In(t).Account("link-"+w.name, fedtest.Numbers(1, sent[w.name]))
	}
}

// checkDeepHeaders sends a message that RabbitMQ takes and Warren does not.
func checkDeepHeaders(_ *testing.T, rabbit, warren *fedtest.Site) {
	deep := amqp.Publishing{Headers: amqp.Table{"leaf": 1}, Body: []byte("deep")}
	for range 33 {
		deep.Headers = amqp.Table{"nested": deep.Headers}
	}
	holdsOne := func(l fedtest.Link) bool { return fedtest.Fails("nested")(l) && l.Forwarded == 100 && l.Backlog == 1 }

	rabbit.Queue("deep", fedtest.Object{"x-queue-type": "quorum"})
	rabbit.Publish("", "deep", deep)
	rabbit.Send("", "deep", fedtest.Numbers(1, 100)...)
	warren.Shovel("deep", fedtest.Object{"src-uri": rabbit.URI(), "src-queue": "deep", "dest-uri": warren.URI(), "dest-queue": "deep"})
	warren.AwaitShovel("deep", "holds one", holdsOne)
	warren.Expect("deep", fedtest.Numbers(1, 100)...)
	warren.Delete(fedtest.Route("shovels/vhost", "deep"))
	rabbit.AwaitReady("deep", 1) // the client could not read it

	warren.Inbox("deep")
	warren.Follow("deep", fedtest.Object{"uri": rabbit.URI()})
	warren.AwaitLink("deep", "runs", fedtest.Runs)
	rabbit.Publish("deep", "", deep)
	rabbit.Send("deep", "", fedtest.Numbers(1, 100)...)
	warren.AwaitLink("deep", "holds one", holdsOne)
	warren.Expect("deep", fedtest.Numbers(1, 100)...)
}

func checkHashIsSpared(t *testing.T, rabbit, warren *fedtest.Site) {
	rabbit.Shards("spared")
	warren.Shards("spared")
	warren.Follow("spared", fedtest.Object{"uri": rabbit.URI()})
	warren.AwaitLink("spared", "says what to do", fedtest.Fails("fanout in front"))
	rabbit.SendKeys("spared", 50)
	rabbit.AwaitShards("spared", 50)

	rabbit.Exchange("front", "fanout")
	channel, done := rabbit.Channel()
	defer done()
	fedtest.Check(t, channel.ExchangeBind("spared", "", "front", false, nil))
	warren.Follow("spared", fedtest.Object{"uri": rabbit.URI(), "exchange": "front"})
	warren.AwaitLink("spared", "runs", fedtest.Runs)
	rabbit.SendKeys("front", 50)
	rabbit.AwaitShards("spared", 100)
	warren.AwaitShards("spared", 50)
}

// checkUnlimitedBuffer starts from a buffer that RabbitMQ 3 empties at a reconnect.
func checkUnlimitedBuffer(_ *testing.T, rabbit, warren *fedtest.Site) {
	const x, buffer = "unlimited", "federation: unlimited -> warren"
	rabbit.Queue(buffer, fedtest.Object{"x-queue-type": "quorum", "x-delivery-limit": -1, "x-internal-purpose": "federation"})
	rabbit.Send("", buffer, "backlog")
	warren.Inbox(x)
	warren.Follow(x, fedtest.Object{"uri": rabbit.URI(), "queue-type": "quorum", "reconnect-delay": 1})
	warren.Expect(x, "backlog")
	fedtest.AwaitList(warren, "link-buffers", "no earlier buffer is left", func(all []fedtest.Leftover) bool { return len(all) == 0 })

	warren.Limit(x, 10)
	rabbit.Send(x, "", fedtest.Numbers(1, 100)...)
	link := warren.AwaitLink(x, "holds the rest", fedtest.Fails("full"))
	warren.Delete("federation-links/vhost/%2F/" + link.ID + "/any/restart")
	warren.Delete(fedtest.Route("policies", "limit "+x))
	warren.Account(x, fedtest.Numbers(1, 100))
}

func checkLink(t *testing.T, up, down *fedtest.Site, x string) {
	fedtest.CheckRouting(t, up, down, x)
	fedtest.CheckMessage(t, up, down, x+"-whole")

	path := fedtest.NewProxy(t, up.Addrs().AMQP, 0)
	down.Inbox(x)
	down.Follow(x, fedtest.Object{"uri": path.URI(), "reconnect-delay": 1, "resource-cleanup-mode": "never"})
	down.AwaitLink(x, "runs", fedtest.Runs)
	stream := up.Stream(x, "", 1)
	down.AwaitReady(x, stream.Advance(100))
	path.Deafen()
	stream.Advance(100)
	path.Cut()
	stream.Advance(100)
	path.Heal()
	down.AwaitReady(x, stream.Advance(100))
	last := stream.Finish()
	for _, s := range []*fedtest.Site{up, down} {
		if s.Cluster != nil {
			s.Nodes[0].Restart()
		}
	}
	up.Send(x, "", "end")
	down.ExpectAtLeastOnce(x, append(fedtest.Numbers(1, last), "end")...)
}
