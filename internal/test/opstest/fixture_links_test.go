package opstest

import (
	"encoding/json"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// awaitLinks waits until the federation link and the shovel run, and have each forwarded so many messages.
func awaitLinks(t *testing.T, n *testcluster.Node, forwarded float64) {
	t.Helper()
	for path, state := range map[string]string{"/api/federation-links": "status", "/api/shovels": "state"} {
		testcluster.Eventually(t, fmt.Sprint(path, " has forwarded ", forwarded), func() error {
			var got any
			_, body := n.HTTP("GET", path, "")
			if json.Unmarshal([]byte(body), &got) != nil || !includes(got, []any{map[string]any{state: "running", "forwarded": forwarded}}) {
				return fmt.Errorf("got %s", body)
			}
			return nil
		})
	}
}

// feedLinks publishes at their sources, which are in the same cluster.
func feedLinks(t *testing.T, n *testcluster.Node, body string) {
	t.Helper()
	shop, err := amqp.Dial("amqp://ada:lovelace@" + n.Addrs.AMQP + "/shop")
	must(t, err)
	ch, err := shop.Channel()
	must(t, err)
	publish(t, ch, "amq.fanout", "", body)
	must(t, shop.Close())
	publish(t, n.Channel(), "", "outbox", body)
}

func writeLinks(t *testing.T, n *testcluster.Node) {
	awaitLinks(t, n, 0)
	feedLinks(t, n, "before")
	awaitLinks(t, n, 1)
}

func checkLinks(t *testing.T, n *testcluster.Node) {
	awaitLinks(t, n, 1)
	feedLinks(t, n, "after")
	ch := n.Channel()
	for _, queue := range []string{"mirrored", "inbox"} {
		get(t, ch, queue, "before")
		get(t, ch, queue, "after")
		expectEmpty(t, ch, queue)
	}
}
