package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func wantOneCluster(t *testing.T, nodes ...*Node) {
	t.Helper()
	for _, n := range nodes {
		if id := clusterID(n); id == "" || id != clusterID(nodes[0]) {
			t.Fatalf("%s is in cluster %q, and %s in %q", n.config.NodeName, id, nodes[0].config.NodeName, clusterID(nodes[0]))
		}
	}
}

func TestNodesStartedAtOnceFormOneCluster(t *testing.T) {
	t.Parallel()
	for round := range 8 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			// Every other round has two more nodes than it expects.
			c := newCluster(t, 3+round%2*2)
			var names []string
			for i := range c.configs {
				c.configs[i].Expect = 3
				names = append(names, c.configs[i].NodeName)
			}
			c.startAll()
			wantOneCluster(t, c.nodes...)
			if len(names) == 3 {
				awaitVoters(t, c.nodes[0], names...)
			}
		})
	}
}

func TestAnEarlyNodeWaitsForTheOthers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for i := range 2 {
		n := c.start(i)
		reason := fmt.Sprintf("found %d of the 3 nodes", i+1)
		eventually(t, reason, func() bool { return strings.Contains(n.Ready().Error(), reason) })
	}
	c.start(2)
	awaitReady(t, c.nodes...)
	wantOneCluster(t, c.nodes...)
}

// interruptFounding leaves the folders as a crash would, once all have promised to a plan.
func (c *testCluster) interruptFounding(decided bool) *plan {
	p := &plan{Cluster: "INTERRUPTED"}
	for i := range c.nodes {
		n := c.start(i)
		p.Founders = append(p.Founders, planMember{n.id, n.config.NodeName})
		kill(n)
	}
	for i, config := range c.configs {
		f, err := inspectFolder(systemDisk{}, config.DataDir)
		must(c.t, err)
		must(c.t, f.open())
		must(c.t, f.update(func(self *identity) {
			if i > 0 || decided {
				self.Plan = p
			}
			if i == 0 && decided {
				self.Cluster = p.Cluster
			}
		}))
		must(c.t, f.close())
	}
	return p
}

func TestFoundingResumesAfterACrash(t *testing.T) {
	t.Parallel()
	for _, decided := range []bool{false, true} {
		c := newCluster(t, 3)
		p := c.interruptFounding(decided)
		c.startAll()
		wantOneCluster(t, c.nodes...)
		if id := clusterID(c.nodes[0]); (id == p.Cluster) != decided {
			t.Fatalf("with the plan decided: %v, the cluster is %q", decided, id)
		}
	}
}

func TestAllNodesRestartOnNewAddresses(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	client := connect(t, c.nodes[0])
	client.declare("q", nil)
	client.publish("q", 100, 100)
	for _, n := range c.nodes {
		kill(n)
	}
	c.assignAddresses()
	c.startAll()
	for _, n := range c.nodes {
		wantMessages(t, n, "q", 100)
	}
}

func TestASingleNodeGrows(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	lone := c.configs[0]
	lone.Secret, lone.Join, lone.RaftAddr, lone.GossipAddr = nil, nil, "", ""
	first := start(t, lone)
	client := connect(t, first)
	client.declare("q", nil)
	client.publish("q", 100, 100)
	must(t, first.Stop(t.Context()))

	first = c.start(0)
	second, third := start(t, c.newcomer("n1")), start(t, c.newcomer("n2"))
	awaitVoters(t, first, "n0", "n1", "n2")
	awaitVoters(t, second, "n0", "n1", "n2")
	must(t, first.Stop(t.Context()))
	wantMessages(t, third, "q", 100)

	lone.DataDir = third.config.DataDir
	eventually(t, "the node knows its peers", func() bool { return len(third.folder.identity().Peers) > 0 })
	kill(third)
	wantRefusal(t, lone, "a cluster of several nodes")
}

func TestAWipedNodeReplacesItsOldSelf(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	i := c.leader()
	client := connect(t, c.nodes[i])
	client.declare("q", nil)
	client.publish("q", 100, 100)
	old := c.configs[i]
	kill(c.nodes[i])

	c.configs[i].DataDir = t.TempDir()
	awaitVoters(t, c.start(i), "n0", "n1", "n2")
	wantMessages(t, c.nodes[i], "q", 100)

	old.RaftAddr, old.GossipAddr = freeAddress(t), freeAddress(t)
	wantFailure(t, old, "removed from its cluster")
	awaitReady(t, c.nodes...)
}

func TestOnlyTheOddOneOutStops(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)

	stranger := c.newcomer("stranger")
	stranger.Secret = []byte("another secret")
	wantRefusal(t, stranger, "wrong cluster secret")
	wantRefusal(t, c.newcomer("n1"), `"n1" is taken`)

	foreign := c.newcomer("foreign")
	join := foreign.Join
	foreign.Join = nil
	n := start(t, foreign)
	awaitReady(t, n)
	must(t, n.Stop(t.Context()))
	foreign.Join = join
	wantRefusal(t, foreign, "from another cluster")

	must(t, c.nodes[2].Stop(t.Context()))
	mistyped := c.configs[2]
	mistyped.Secret = stranger.Secret
	wantRefusal(t, mistyped, "wrong cluster secret")

	copied := c.newcomer("copy")
	must(t, os.CopyFS(copied.DataDir, os.DirFS(c.configs[2].DataDir)))
	c.configs[2].Secret = append([]byte(string(c.configs[2].Secret)), '\n')
	awaitReady(t, c.start(2))
	wantRefusal(t, copied, "is a copy")

	awaitReady(t, c.nodes...)
	awaitVoters(t, c.nodes[0], "n0", "n1", "n2")
}

func TestClustersStayApartWhenAnAddressChangesHands(t *testing.T) {
	t.Parallel()
	a, b := runningCluster(t, 3), runningCluster(t, 3)
	kill(a.nodes[2])
	kill(b.nodes[2])
	b.configs[2].RaftAddr, b.configs[2].GossipAddr = a.configs[2].RaftAddr, a.configs[2].GossipAddr
	awaitReady(t, b.start(2))

	kill(a.nodes[1])
	client := connect(t, a.start(1))
	client.declare("only-in-a", nil)
	if _, exists := queueInfo(t, b.nodes[2], "only-in-a"); exists {
		t.Fatal("a queue has crossed into the other cluster")
	}
	awaitVoters(t, b.nodes[0], "n0", "n1", "n2")
	members, err := a.nodes[0].Members(t.Context())
	must(t, err)
	if len(members) != 3 || members[2].Running || members[2].Role != RoleUnreachable {
		t.Fatalf("the first cluster lists %+v", members)
	}
}

func TestTheSecretChangesAtAFullRestart(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	id := clusterID(c.nodes[0])
	for i, n := range c.nodes {
		must(t, n.Stop(t.Context()))
		c.configs[i].Secret = []byte("the next secret")
	}
	c.startAll()
	if got := clusterID(c.nodes[0]); got != id {
		t.Fatalf("the cluster is %q, want %q", got, id)
	}
}

func TestConflictsAmongFounders(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.start(0)
	c.start(1)
	odd := c.configs[2]
	odd.Expect = 5
	wantRefusal(t, odd, "--expect 5, but 2 other nodes have --expect 3")
	odd = c.configs[2]
	odd.NodeName = "n0"
	wantRefusal(t, odd, `"n0" is taken`)
	c.start(2)
	awaitReady(t, c.nodes...)
}
