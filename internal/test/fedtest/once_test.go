package fedtest

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMessagesWhoseAcksWereLostAreNotRepeated(t *testing.T) {
	east, west, path := pair(t, nil)
	path.Deafen()
	east.Send("x", "", Numbers(1, 100)...)
	west.Expect("x", Numbers(1, 100)...)
	path.Cut()
	east.AwaitReady(buffer, 100)
	west.Nodes[0].Restart()
	east.Nodes[0].Restart()
	east.Send("x", "", Numbers(101, 110)...)
	path.Heal()
	west.Expect("x", Numbers(101, 110)...)
}

func TestOnceAndInOrderThroughCutsAndFailovers(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 3), Start(t, "west", 3)
	leader, followers := east.Leader(), east.Followers()
	paths := []*Proxy{NewProxy(t, leader.Addrs.AMQP, 0), NewProxy(t, followers[0].Addrs.AMQP, 0)}
	west.Inbox("x")
	west.Follow("x", Object{"uri": []string{paths[0].URI(), paths[1].URI()}, "reconnect-delay": 1})
	west.AwaitLink("x", "runs", Runs)
	stream := At(t, followers[1].Addrs).Stream("x", "", 1)
	flows := func() {
		t.Helper()
		west.AwaitReady("x", stream.Advance(100))
	}
	owner := func() *testcluster.Node {
		name := west.AwaitLink("x", "runs", Runs).Node
		return west.Nodes[slices.IndexFunc(west.Nodes, func(n *testcluster.Node) bool { return n.Name == name })]
	}

	flows()
	leader.Kill()
	flows()

	paths[1].Deafen()
	stream.Advance(100)
	paths[1].Cut()
	stream.Advance(100)
	paths[1].Heal()
	flows()

	killed := west.Leader()
	killed.Kill()
	flows()
	killed.Restart()

	// A frozen owner keeps its upstream connections, and wakes with messages in hand.
	frozen := owner()
	frozen.Pause()
	flows()
	frozen.Resume()
	frozen.AwaitReady()
	flows()

	last := stream.Finish()
	east.Send("x", "", "end")
	west.Expect("x", append(Numbers(1, last), "end")...)
}

func TestARollingRestartDownstream(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 3)
	west.Inbox("x")
	west.Follow("x", Object{"uri": east.URI()})
	west.AwaitLink("x", "runs", Runs)
	stream := east.Stream("x", "", 1)
	for _, node := range west.Nodes {
		node.Stop()
		west.AwaitReady("x", stream.Advance(100))
		node.Restart()
	}
	last := stream.Finish()
	east.Send("x", "", "end")
	west.Expect("x", append(Numbers(1, last), "end")...)
	east.AwaitBindings("x", 1)
}

func TestARefusedMessageIsNeitherDroppedNorOvertaken(t *testing.T) {
	east, west, path := pair(t, nil)
	west.Queue("small", Object{"x-max-length": 10, "x-overflow": "reject-publish"})
	west.Bind("x", "small", "", nil)
	east.Send("x", "", Numbers(1, 25)...)
	west.AwaitLink("x", "names the full queue", Fails("'small'"))
	west.Expect("small", Numbers(1, 10)...)
	path.Cut()
	path.Heal()
	west.Expect("small", Numbers(11, 20)...)
	west.Expect("small", Numbers(21, 25)...)
	east.Send("x", "", "end")
	west.Expect("x", append(Numbers(1, 25), "end")...)
	west.AwaitLink("x", "runs", Runs)
}

func TestABufferThatIsMadeAnewStartsItsNumbersAgain(t *testing.T) {
	east, west, _ := pair(t, nil)
	east.Send("x", "", Numbers(1, 20)...)
	west.Expect("x", Numbers(1, 20)...)
	east.Delete(Route("queues", buffer))
	west.AwaitLink("x", "has recovered", func(l Link) bool { return Runs(l) && l.LastError != "" })
	east.Send("x", "", Numbers(21, 50)...)
	west.Expect("x", Numbers(21, 50)...)
}

func TestARestoredUpstreamReusesNumbersForNewMessages(t *testing.T) {
	east, west, path := pair(t, nil)
	east.Send("x", "", Numbers(1, 5)...)
	west.Expect("x", Numbers(1, 5)...)
	AwaitList(east, "queues", "all is acked", func(q []struct{ Messages int }) bool { return q[0].Messages == 0 })
	backup := filepath.Join(t.TempDir(), "backup")
	warren(east, 0, "backup", backup)
	east.Send("x", "", Numbers(6, 20)...)
	west.Expect("x", Numbers(6, 20)...)

	path.Cut()
	node := east.Nodes[0]
	node.Kill()
	node.Wipe()
	warren(west, 0, "restore", backup, "--data-dir", node.DataDir)
	node.Restart()
	east.Send("x", "", Numbers(21, 60)...)
	path.Heal()
	west.Expect("x", Numbers(21, 60)...)
}

func TestTheBacklogOutlivesChangesOfSettings(t *testing.T) {
	east, west, path := pair(t, nil)
	for i, change := range []Object{
		{"uri": path.URI(), "prefetch-count": 7, "max-hops": 2, "reconnect-delay": 1},
		{"uri": path.URI(), "expires": 3_600_000, "queue-type": "quorum", "reconnect-delay": 1},
		{"uri": path.URI(), "exchange": "other", "reconnect-delay": 1},
	} {
		path.Cut()
		west.AwaitLink("x", "is down", Fails(""))
		backlog := Numbers(20*i+1, 20*i+20)
		east.Send("x", "", backlog...)
		west.Follow("x", change)
		west.Put("cluster-name", Object{"name": "west" + backlog[0]})
		path.Heal()
		west.Expect("x", backlog...)
		west.AwaitLink("x", "runs", Runs)
	}
	awaitNone(east, "queues", "federation: x")
	east.Send("other", "", "end")
	west.Expect("x", "end")
}

func TestTheBacklogPassesToAnotherUpstreamOfTheSameCluster(t *testing.T) {
	east, west, oldPath := pair(t, nil)
	follow := func(upstream string, path *Proxy) {
		west.Put(Route("parameters/federation-upstream", upstream), Object{"value": Object{"uri": path.URI(), "reconnect-delay": 1}})
		west.Put(Route("policies", "x"), Object{"pattern": "^x$", "apply-to": "exchanges", "definition": Object{"federation-upstream": upstream}})
	}
	for i, name := range []string{"west", "renamed"} { // the second link names its buffer differently
		backlog, newPath := Numbers(20*i+1, 20*i+20), NewProxy(t, east.Addrs().AMQP, 0)
		newPath.Cut()
		oldPath.Cut()
		west.AwaitLink("x", "is down", Fails(""))
		east.Send("x", "", backlog...)
		west.Put("cluster-name", Object{"name": name})
		follow("for-"+name, newPath)
		oldPath.Heal()
		west.Nodes[0].AwaitLog(name + `\" may take over the buffer`)
		newPath.Heal()
		west.Expect("x", backlog...)
		west.AwaitLink("x", "runs", Runs)
		AwaitList(east, "queues", "all is acked", func(q []struct{ Messages int }) bool { return len(q) == 1 && q[0].Messages == 0 })
		oldPath = newPath
	}
	awaitNone(east, "queues", buffer)
	east.Send("x", "", "end")
	west.Expect("x", "end")
}

func TestBacklogs(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	CheckBacklogs(t, east, west)
	t.Run("hash", func(t *testing.T) {
		t.Parallel()
		CheckHashIsCopied(t, east.In(t), west.In(t), "shards")
	})
}

func TestALinkThatMovesLeavesItsBacklogListed(t *testing.T) {
	east, west, path := pair(t, nil)
	path.Cut()
	west.AwaitLink("x", "is down", Fails("connect to"))
	east.Send("x", "", Numbers(1, 5)...)
	west.Follow("x", Object{"uri": here, "exchange": "x"})
	west.AwaitLink("x", "runs", Runs)
	path.Heal()
	left := west.AwaitLeftover("x", 5)
	east.AwaitBindings("x", 0)

	contains(t, warren(west, 0, "link", "buffer", "list"), left.ID, buffer)
	_, metrics := west.Nodes[0].Probe("/metrics/per-object")
	contains(t, metrics, "warren_link_leftover_messages{")
	contains(t, warren(west, 6, "link", "buffer", "discard", left.ID, "4"), "holds 5 messages")
	warren(west, 0, "link", "buffer", "discard", left.ID, "5")
	awaitNone(east, "queues", buffer)
	awaitNone(west, "link-buffers", "x")
}
