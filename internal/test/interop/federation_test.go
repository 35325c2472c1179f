//go:build interop

package interop

import (
	"testing"

	"github.com/warren-broker/warren/internal/test/fedtest"
)

func TestLinksWithRabbitMQ(t *testing.T) {
	rabbit := startRabbitMQ(t, "rabbitmq_management, rabbitmq_federation, rabbitmq_federation_management")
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
	t.Run("shovels", func(t *testing.T) {
		rabbit, warren := rabbit.In(t), warren.In(t)
		warren.Queue("out", nil)
		warren.Send("", "out", fedtest.Numbers(1, 500)...)
		warren.Shovel("push", fedtest.Object{"src-uri": "amqp://", "src-queue": "out", "dest-uri": rabbit.URI(), "dest-queue": "via"})
		warren.Shovel("pull", fedtest.Object{"src-uri": rabbit.URI(), "src-queue": "via", "dest-uri": "amqp://", "dest-queue": "in"})
		warren.AwaitShovel("pull", "runs", fedtest.Runs)
		warren.Expect("in", fedtest.Numbers(1, 500)...)
	})
	t.Run("RabbitMQ upstream", func(t *testing.T) { checkLink(t, rabbit.In(t), fedtest.Start(t, "down", 1), "from-rabbit") })
	t.Run("RabbitMQ downstream", func(t *testing.T) { checkLink(t, fedtest.Start(t, "up", 1), rabbit.In(t), "to-rabbit") })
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
