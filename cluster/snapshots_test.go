package cluster

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

func TestANodePastTheTrailingLogCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for i := range c.configs {
		c.configs[i].TrailingLogBytes, c.configs[i].SnapshotEveryBytes = 64<<10, 256<<10
	}
	c.startAll()
	away := c.follower()
	client := connect(t, c.nodes[c.leader()])
	client.declare("q", nil)
	client.publish("q", 100, 1000)
	kill(c.nodes[away])
	had := c.nodes[away].Stats().LastIndex
	client.publish("q", 3000, 1000)
	eventually(t, "the leader has cut its log", func() bool {
		client.publish("q", 5, 1000)
		first := c.nodes[c.leader()].Stats().FirstIndex
		return first > had+10
	})

	n := c.start(away)
	eventually(t, "the node is back while writes go on", func() bool {
		client.publish("q", 20, 1000)
		return n.Ready() == nil
	})
	if n.Stats().Installs == 0 {
		t.Fatal("the node has installed no snapshot")
	}
	wantMessages(t, n, "q", client.published.Load())
	c.awaitAgreement()

	kill(n)
	wantMessages(t, c.start(away), "q", client.published.Load())
}

func TestANewLeaderHasTheLogThatASlowMemberNeeds(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	var stalled [3]atomic.Bool
	recovered := make(chan struct{})
	recoverDisk := sync.OnceFunc(func() { close(recovered) })
	defer recoverDisk()
	for i := range c.configs {
		c.configs[i].TrailingLogBytes, c.configs[i].SnapshotEveryBytes = 64<<10, 256<<10
		c.configs[i].Timers.Sync = func(time.Duration) {
			if stalled[i].Load() {
				<-recovered
			}
		}
	}
	c.startAll()
	leader := c.leader()
	slow, successor := c.nodes[(leader+1)%3], c.nodes[(leader+2)%3]
	client := connect(t, c.nodes[leader])
	client.declare("q", nil)
	stalled[(leader+1)%3].Store(true)
	eventually(t, "the other follower has had several chances to cut its log", func() bool {
		client.publish("q", 100, 1000)
		return successor.replica.snapshots.Load() >= 4
	})

	kill(c.nodes[leader])
	recoverDisk()
	eventually(t, "the slow member has caught up", func() bool { return slow.CatchUp(t.Context()) == nil })
	wantMessages(t, slow, "q", client.published.Load())
	if slow.Stats().Installs != 0 {
		t.Fatal("the slow member was sent a snapshot, which closes its clients")
	}
}

func TestAnIdleNodeGivesBackItsDisk(t *testing.T) {
	t.Parallel()
	config := loneConfig(t, "n")
	config.TrailingLogBytes, config.SnapshotEveryBytes = 64<<10, 1<<20
	n := start(t, config)
	client := connect(t, n)
	client.declare("old", nil)
	client.declare("q", nil)
	client.publish("old", 1, 8)
	client.publish("q", 8000, 1000)
	eventually(t, "a snapshot holds the backlog", func() bool { return n.Stats().Store.LiveBytes > 6<<20 })
	client.call(testChannel, command.PurgeQueue{Name: "q"})
	eventually(t, "the disk is free", func() bool { return n.Stats().Store.DiskBytes < 2<<20 })
	wantMessages(t, n, "old", 1)
}
