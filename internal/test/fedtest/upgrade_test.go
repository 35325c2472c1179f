//go:build upgrade

package fedtest

import (
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestUpgradeKeepsLinksRunning(t *testing.T) {
	t.Parallel()
	const today = ""
	released := testcluster.Released(t)
	east, west := Start(t, "east", 1), &Site{Cluster: testcluster.New(t, 3, "--cluster-name", "west"), t: t}
	run := func(binary string, nodes ...*testcluster.Node) {
		for _, n := range west.Running() {
			n.Stop()
		}
		for _, n := range nodes {
			n.Binary = binary
			n.Start()
		}
		for _, n := range nodes {
			n.AwaitReady()
		}
	}

	run(released, west.Nodes...)
	east.Queue("events", Object{"x-queue-type": "stream"})
	west.Inbox("x")
	west.Follow("x", Object{"uri": east.URI()})
	west.AwaitLink("x", "runs", Runs)
	west.Shovel("exchange", Object{"src-uri": east.URI(), "src-exchange": "x", "dest-uri": here, "dest-queue": "from-exchange"})
	west.Shovel("stream", Object{"src-uri": east.URI(), "src-queue": "events", "dest-uri": here, "dest-queue": "from-stream"})
	flow := func(body string) {
		t.Helper()
		west.AwaitLink("x", "runs", Runs)
		west.AwaitShovel("exchange", "runs", Runs)
		west.AwaitShovel("stream", "runs", Runs)
		AwaitList(east, "consumers", "all three consume", func(all []Object) bool { return len(all) == 3 })
		east.Send("x", "", body)
		east.Send("", "events", body)
		for _, queue := range []string{"x", "from-exchange", "from-stream"} {
			west.ExpectAtLeastOnce(queue, body)
		}
	}
	flow("released")

	run(today, west.Nodes[:2]...) // the third holds the machine at version 1
	flow("upgrading")
	run(released, west.Nodes...)
	flow("gone back")
	run(today, west.Nodes...)
	flow("upgraded")
}

func TestUpgradeStopsALinkThatALimitedUserMayHaveSet(t *testing.T) {
	t.Parallel()
	admin := &Site{Cluster: testcluster.New(t, 1), t: t}
	node := admin.Nodes[0]
	node.Binary = testcluster.Released(t)
	node.Start()
	node.AwaitReady()
	admin.Put("users/pat", Object{"password": "pat", "tags": "policymaker"})
	admin.Put("permissions/%2F/pat", Object{"configure": "^mine", "write": "^mine", "read": "^mine"})
	take := Object{"src-uri": here, "src-queue": "private", "dest-uri": here, "dest-queue": "mine"}
	admin.As("pat", "pat").Shovel("take", take)
	admin.Shovel("with-a-login", Object{"src-uri": "amqp://guest:guest@", "src-queue": "a", "dest-uri": "amqp://guest:guest@", "dest-queue": "b"})
	admin.AwaitShovel("take", "runs", Runs)

	node.Stop()
	node.Binary = ""
	node.Start()
	node.AwaitReady()
	admin.AwaitShovel("take", "says what to do", Fails("set it again"))
	admin.AwaitShovel("with-a-login", "runs", Runs)
	admin.Send("", "private", "secret")
	admin.AwaitReady("private", 1)
	admin.Shovel("take", take)
	admin.Expect("mine", "secret")
}
