package opstest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const removedText = "has been removed from its cluster"

func stopped(n *testcluster.Node) error {
	if n.Running() {
		return fmt.Errorf("%s runs", n.Name)
	}
	return nil
}

// awaitRemoval also checks that the node stays out when it is started again.
func awaitRemoval(t *testing.T, n *testcluster.Node) {
	t.Helper()
	testcluster.Eventually(t, n.Name+" stops", func() error { return stopped(n) })
	n.AwaitLog(removedText)
	expect(t, n.Start(), exitFailed, removedText)
}

func TestGrowAndShrink(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1, smallLog...)
	for range 4 {
		c.Add()
	}
	all, first := c.Nodes, c.Nodes[0]
	first.Restart() // now with a secret
	l := startLoad(t, first)
	l.awaitProgress()

	for _, size := range []int{3, 5} {
		all[size-2].Start()
		all[size-1].Start()
		awaitMembers(t, all[:size]...)
		all[size-1].AwaitLog("caught up by snapshot")
		l.awaitProgress()
	}

	// The leader removes itself, and answers.
	expect(t, ask(t, first, "cluster", "transfer", "node4"), 0, "node4 leads")
	expect(t, ask(t, all[4], "cluster", "remove", "node4"), 0, "removed node4")
	awaitRemoval(t, all[4])
	expect(t, ask(t, first, "cluster", "remove", "node3"), 0, "removed node3")
	awaitMembers(t, all[:3]...)
	l.awaitProgress()

	expect(t, ask(t, all[2], "cluster", "resize", "1"), 0, "removed node1, node2")
	awaitMembers(t, first)
	expect(t, ask(t, first, "cluster", "remove", first.Name), exitRefused, "is the only voter")
	l.expectNoDisconnect()
	l.finish(first)
}

// A StatefulSet keeps the volumes of the pods that it scales away, and restarts those that exit.
func TestResizeAsAChartDoes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	first := c.Nodes[0]
	l := startLoad(t, first)
	resize := func(size, text string) { expect(t, ask(t, first, "cluster", "resize", size), 0, text) }

	resize("3", "removed no member")
	c.Add()
	c.Add()
	all := c.Nodes
	all[3].Start().AwaitLog("make room")
	resize("5", "removed no member")
	all[4].Start()
	before := awaitMembers(t, all...)

	all[3].Stop()
	resize("3", "removed node3, node4")
	resize("3", "removed no member")
	awaitRemoval(t, all[4])
	awaitMembers(t, all[:3]...)
	l.awaitProgress()

	resize("5", "removed no member")
	for _, n := range all[3:] {
		n.Start().AwaitLog("emptying the data folder")
		n.AwaitLog("msg=started")
		// One that hears of the room only after it has started exits.
		if log := n.Log(); strings.Index(log, "msg=started") < strings.Index(log, "emptying the data folder") {
			testcluster.Eventually(t, n.Name+" exits", func() error { return stopped(n) })
			n.AwaitLog("at its next start it joins")
			n.Start()
		}
	}
	after := awaitMembers(t, all...)
	for _, n := range all[3:] {
		if after.member(n.Name).ID == before.member(n.Name).ID {
			t.Errorf("%s came back with its old id", n.Name)
		}
	}
	l.expectNoDisconnect()
	l.finish(all[4])
}

func TestReplaceWipedAndDeadNodes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	before := awaitMembers(t, c.Nodes...)
	wiped := c.Leader()
	stays, dead := c.Others(wiped)[0], c.Others(wiped)[1]
	l := startLoad(t, stays)

	wiped.Kill()
	wiped.Wipe()
	wiped.Start()
	if after := awaitMembers(t, c.Nodes...); after.member(wiped.Name).ID == before.member(wiped.Name).ID {
		t.Errorf("%s came back with its old id", wiped.Name)
	}

	c.Remove(dead)
	awaitStatus(t, stays, "the failure shows", func(s clusterStatus) bool {
		return s.Quorum && s.FailuresTolerated == 0 && !s.member(dead.Name).Running
	})
	expect(t, ask(t, stays, "cluster", "status"), 0, "cannot take another failure")
	for _, unsafe := range [][]string{{"remove", wiped.Name}, {"drain", wiped.Name}} {
		expect(t, ask(t, stays, "cluster", unsafe[0], unsafe[1]), exitRefused, "no majority")
	}
	expect(t, ask(t, stays, "cluster", "transfer", dead.Name), exitRefused, "is down")
	expect(t, ask(t, stays, "cluster", "remove", dead.Name), 0, "removed")
	expect(t, ask(t, stays, "cluster", "remove", dead.Name), exitNotFound, "no such member")
	fresh := c.Add()
	fresh.Start()
	awaitMembers(t, c.Nodes...)
	l.expectNoDisconnect()
	l.finish(fresh)
}

func TestResizeKeepsAMajority(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	c.Nodes[0].Stop()
	c.Leader()
	expect(t, ask(t, c.Nodes[1], "cluster", "resize", "1"), exitRefused, "no majority")
	expect(t, ask(t, c.Nodes[1], "cluster", "resize", "2"), exitUsage, "odd")
	expect(t, ask(t, c.Nodes[1], "cluster", "resize", "17"), exitRefused, "from 1 to 15")
	c.Start()
	awaitMembers(t, c.Nodes...)
}

func TestTransferLeadership(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	l := startLoad(t, c.Nodes[0])
	for i, n := range c.Nodes {
		expect(t, ask(t, c.Nodes[(i+1)%3], "cluster", "transfer", n.Name), 0, n.Name+" leads")
		if leader := c.Leader(); leader != n {
			t.Fatalf("%s leads, not %s", leader.Name, n.Name)
		}
		l.awaitProgress()
	}
	expect(t, ask(t, c.Nodes[2], "cluster", "transfer"), 0, "leads")
	if c.Leader() == c.Nodes[2] {
		t.Error("the leader is the same")
	}
	l.expectNoDisconnect()
	l.finish(c.Nodes[1])
}

func TestDrain(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	drained := c.Leader()
	others := c.Others(drained)
	l := startLoad(t, drained, others[0])
	closed := drained.Dial().NotifyClose(make(chan *amqp.Error, 1))

	expect(t, ask(t, drained, "cluster", "drain", drained.Name), 0, "is drained")
	if err := testcluster.Receive(t, "the close", closed); err == nil || err.Code != amqp.ConnectionForced {
		t.Errorf("a client was closed with %v", err)
	}
	if status, text := drained.Probe("/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(text, "drained") {
		t.Errorf("/readyz answers %d %s", status, text)
	}
	if conn, err := amqp.Dial(drained.URL()); err == nil {
		_ = conn.Close()
		t.Error("a drained node took a client")
	}
	if c.Leader() == drained {
		t.Error("a drained node leads")
	}
	expect(t, ask(t, others[0], "cluster", "status"), 0, "follower, drained")
	expect(t, ask(t, others[0], "cluster", "drain", others[1].Name), exitRefused, "no majority")
	expect(t, ask(t, others[0], "cluster", "remove", others[1].Name), exitRefused, "no majority")
	expect(t, ask(t, others[0], "cluster", "transfer", drained.Name), exitRefused, "is drained")
	l.awaitProgress()

	expect(t, ask(t, drained, "cluster", "resume", drained.Name), 0, "is in service")
	awaitMembers(t, c.Nodes...)
	l.finish(drained)
}

func TestStatusShowsAlarms(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, 1, "--disk-free-limit", "1000TiB").Nodes[0]
	awaitStatus(t, n, "the alarm shows", func(s clusterStatus) bool { return fmt.Sprint(s.member(n.Name).Alarms) == "[disk]" })
}

func TestOnlyAdministratorsOperate(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, 1).Nodes[0]
	n.HTTP("PUT", "/api/users/watcher", `{"password": "secret", "tags": "monitoring,policymaker"}`)
	for _, args := range []string{
		"cluster status", "cluster remove node0", "cluster resize 3", "cluster transfer",
		"cluster drain node0", "cluster resume node0", "backup copy",
	} {
		env := []string{"WARREN_USER=watcher", "WARREN_PASSWORD=secret", "WARREN_URL=http://" + n.Addrs.HTTP}
		expect(t, testcluster.RunIn(t, t.TempDir(), env, strings.Fields(args)...), exitDenied, "Not administrator")
	}
}
