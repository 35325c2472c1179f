package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// loseNode takes a node away under load, while one of its clients holds unacked messages.
// The clients of the other nodes must see a pause and nothing else.
func loseNode(t *testing.T, c *testcluster.Cluster, victim *testcluster.Node, fault func()) {
	t.Helper()
	const unacked = 20
	survivors := c.Others(victim)
	held := fill(t, victim, "held-"+victim.Name, unacked, bodyBytes)
	hold(t, victim, held.queue, unacked)
	heir := consume(t, survivors[0], held.queue)
	doomed := publish(t, victim, "doomed-"+victim.Name)
	traffic := startLoad(t, survivors...)
	doomed.advance(window)

	fault()

	traffic.flow(512 * kib)
	if from, redelivered := heir.reach(unacked); from[held.id] != unacked || redelivered != unacked {
		t.Fatalf("of %d unacked messages %d returned, %d as redelivered", unacked, from[held.id], redelivered)
	}
	if victim.Running() {
		victim.Resume()
		victim.AwaitReady()
		traffic.flow(256 * kib)
	}
	traffic.finish()
	doomed.awaitCutOff()
	drain(t, survivors[0], doomed)
	_, err := survivors[0].Channel().QueueDelete(held.queue, false, true, false)
	check(t, err)
	_, err = survivors[0].Channel().QueueDelete(doomed.queue, false, true, false)
	check(t, err)
}

func TestKillingTheLeaderOnlyPausesOtherClients(t *testing.T) {
	onThreeAndFive(t, smallLog, func(t *testing.T, c *testcluster.Cluster) {
		for range spare(c) {
			leader := c.Leader()
			loseNode(t, c, leader, leader.Kill)

			members, err := c.Leader().Members()
			check(t, err)
			if !slices.ContainsFunc(members, func(m testcluster.Member) bool { return m.Name == leader.Name && !m.Running }) {
				t.Fatalf("%s is not listed as down: %+v", leader.Name, members)
			}
		}
		traffic := startLoad(t, c.Running()...)
		c.Start()
		traffic.flow(256 * kib)
		traffic.finish()
	})
}

func TestAFrozenLeaderOnlyPausesOtherClients(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	leader := c.Leader()
	loseNode(t, c, leader, leader.Pause)
}

func TestSIGTERMClosesClientsAndHandsOver(t *testing.T) {
	onThreeAndFive(t, append([]string{"--log-level", "debug"}, smallLog...), func(t *testing.T, c *testcluster.Cluster) {
		// A node gives up a handover that takes over a second, as one may on a busy machine.
		for range 5 {
			leader := c.Leader()
			expectForced := watchClose(t, leader.Channel())
			loseNode(t, c, leader, leader.Stop)
			expectForced()
			if _, last, _ := strings.Cut(leader.Log(), "msg=stopping"); strings.Contains(last, "entering follower state") {
				return
			}
			c.Start()
		}
		t.Fatal("no leader stepped down before it exited")
	})
}

func TestKillingEveryNodeLosesNothingConfirmed(t *testing.T) {
	onThreeAndFive(t, smallLog, func(t *testing.T, c *testcluster.Cluster) {
		var publishers []*publisher
		for range 3 {
			startLoad(t, c.Nodes[0])
			var round []*publisher
			for _, n := range c.Nodes {
				round = append(round, publish(t, n, "kept"))
			}
			for _, p := range round {
				p.advance(2 * window)
			}
			c.Kill()
			for _, p := range round {
				p.awaitCutOff()
			}
			publishers = append(publishers, round...)
			c.Start()
		}
		drain(t, c.Followers()[0], publishers...)
	})
}

func TestAnyMajorityHasAllThatWasConfirmed(t *testing.T) {
	onThreeAndFive(t, smallLog, func(t *testing.T, c *testcluster.Cluster) {
		leader := c.Leader()
		p := publish(t, leader, "kept")
		p.advance(10 * window)
		followers := c.Others(leader)
		c.Kill()
		p.awaitCutOff()

		majority := followers[:spare(c)+1]
		for _, n := range majority {
			n.Start()
		}
		majority[0].AwaitReady()
		drain(t, majority[0], p)
	})
}

func TestAMinorityConfirmsNothing(t *testing.T) {
	onThreeAndFive(t, smallLog, func(t *testing.T, c *testcluster.Cluster) {
		// The leader stays in the minority, so that it writes what it cannot commit.
		leader := c.Leader()
		minority := append([]*testcluster.Node{leader}, c.Others(leader)[:spare(c)-1]...)
		majority := c.Others(minority...)
		var early, late []*publisher
		for _, n := range minority {
			early = append(early, publish(t, n, "early"))
			late = append(late, newPublisher(t, n, "late", bodyBytes))
		}
		for _, p := range early {
			p.advance(4 * window)
		}

		testcluster.Kill(majority...)
		for _, p := range late {
			p.start(-1)
		}
		for i, p := range late {
			if err := p.wait(); replyCode(err) != 320 || p.sent.Load() == 0 || p.confirmed.Load() > 0 {
				t.Fatalf("%s sent %d, had %d confirmed and ended with: %v", p.label, p.sent.Load(), p.confirmed.Load(), err)
			}
			early[i].awaitCutOff()
			expectLiveButNotReady(t, minority[i])
		}

		// The majority goes on alone, until only a snapshot can replace the minority's stale entries.
		testcluster.Kill(minority...)
		for _, n := range majority {
			n.Start()
		}
		for _, n := range majority {
			n.AwaitReady()
		}
		traffic := startLoad(t, majority[0])
		outrunTrailingLog(t, c, traffic)
		c.Start()
		traffic.finish()
		for _, n := range minority {
			n.AwaitLog(installed)
			if count := declare(t, n.Channel(), "late").Messages; count > 0 {
				t.Fatalf("%s has %d messages that only the minority ever saw", n.Name, count)
			}
		}
		drain(t, leader, early...)
	})
}

func expectLiveButNotReady(t *testing.T, n *testcluster.Node) {
	t.Helper()
	if status, answer := n.Probe("/livez"); status != http.StatusOK {
		t.Fatalf("/livez of %s without a majority: %d %s", n.Name, status, answer)
	}
	if status, answer := n.Probe("/readyz"); status != http.StatusServiceUnavailable || answer == "" {
		t.Fatalf("/readyz of %s without a majority: %d %s", n.Name, status, answer)
	}
}
