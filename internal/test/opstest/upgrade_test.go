//go:build upgrade

package opstest

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// today is the Binary of a node that is built from this source.
const today = ""

// startBuilds runs a cluster with a node of each build.
func startBuilds(t *testing.T, binaries ...string) *testcluster.Cluster {
	t.Helper()
	c := testcluster.New(t, len(binaries), smallLog...)
	for i, n := range c.Nodes {
		n.Binary = binaries[i]
	}
	c.Start()
	awaitMembers(t, c.Nodes...)
	return c
}

// rollout changes the builds of a cluster under load.
type rollout struct {
	t       *testing.T
	cluster *testcluster.Cluster
	load    *load
}

func TestUpgradeNodeByNode(t *testing.T) {
	t.Parallel()
	released := testcluster.Released(t)
	c := startBuilds(t, released, released, released)
	first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	writeEarlyParts(t, first)
	writeLateParts(t, last) // its sessions stay open until the last step
	r := rollout{t, c, startLoad(t, c.Nodes...)}

	t.Log("the first node is upgraded, and gets a snapshot from the released build")
	r.lead(last)
	r.replaceAndOutrun(first, today)
	r.lead(first)
	expectNotInForce(t, first)

	t.Log("the second is upgraded, goes back with a snapshot from today's build, and leads")
	r.replace(second, today)
	r.lead(second)
	r.lead(first)
	r.replaceAndOutrun(second, released)
	r.lead(second)
	r.replace(second, today)

	t.Log("a member that is down holds the version back, since it may return with any build")
	last.Stop()
	r.lead(second)
	r.lead(first)
	expectNotInForce(t, second)

	t.Log("the last is upgraded, and the version rises")
	last.Binary = today
	last.Restart()
	awaitNewVersion(t, c.Nodes...)
	call(t, last, http.MethodDelete, purgeDeadLetters, "")
	expectNoWayBack(t, c, last)
	r.load.finish(last)
	checkLiveParts(t, second)
	awaitMembers(t, c.Nodes...)
}

// replace follows the manual's steps for one node.
func (r rollout) replace(n *testcluster.Node, binary string) {
	r.t.Helper()
	expect(r.t, askBuild(r.t, n.Binary, n, "cluster", "drain", n.Name), 0, "")
	n.Stop()
	r.startAs(n, binary)
}

// replaceAndOutrun keeps a follower down until only the leader's snapshot can bring it back.
func (r rollout) replaceAndOutrun(n *testcluster.Node, binary string) {
	r.t.Helper()
	n.Stop()
	r.load.awaitProgress() // twice the trailing log
	for _, other := range r.cluster.Others(n) {
		awaitMetric(r.t, other, "warren_raft_snapshot_index", awaitMetric(r.t, other, "warren_raft_last_index", 0))
	}
	r.startAs(n, binary)
	awaitMetric(r.t, n, "warren_snapshot_installs_total", 1)
}

func (r rollout) startAs(n *testcluster.Node, binary string) {
	r.t.Helper()
	n.Binary = binary
	n.Restart()
	r.load.awaitProgress()
	awaitMembers(r.t, r.cluster.Nodes...)
}

// lead has a node lead for a while, and checks that the version has not risen.
func (r rollout) lead(n *testcluster.Node) {
	r.t.Helper()
	expect(r.t, askBuild(r.t, n.Binary, n, "cluster", "transfer", n.Name), 0, "leads")
	r.load.awaitProgress()
	s := awaitStatus(r.t, n, "it tells every running member's build", func(s clusterStatus) bool {
		for _, each := range r.cluster.Running() {
			version := s.member(each.Name).Version
			if version == "" || (version == testcluster.ReleasedName) != (each.Binary != today) {
				return false
			}
		}
		return s.Quorum
	})
	if s.MachineVersion != testcluster.ReleasedMachineVersion {
		r.t.Fatalf("with an old member the status is %+v", s)
	}
}

// awaitMetric returns a gauge or counter once it has reached a value.
func awaitMetric(t *testing.T, n *testcluster.Node, name string, least float64) (value float64) {
	t.Helper()
	sample := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`)
	testcluster.Eventually(t, fmt.Sprint(name, " of ", n.Name, " reaches ", least), func() (err error) {
		_, page := n.Probe("/metrics")
		found := sample.FindStringSubmatch(page)
		if found == nil {
			return fmt.Errorf("it is not in %.200q", page)
		}
		value, err = strconv.ParseFloat(found[1], 64)
		if err == nil && value < least {
			return fmt.Errorf("it is %v", value)
		}
		return err
	})
	return value
}

func awaitNewVersion(t *testing.T, nodes ...*testcluster.Node) {
	t.Helper()
	for _, n := range nodes {
		awaitStatus(t, n, "the version rises", func(s clusterStatus) bool { return s.MachineVersion == command.MachineVersion })
	}
	awaitMembers(t, nodes...)
}

// purgeDeadLetters proposes a command with a field that the release does not know.
const purgeDeadLetters = "/api/queues/%2F/" + backlogQueue + "/dead-letters"

func expectNotInForce(t *testing.T, n *testcluster.Node) {
	t.Helper()
	status, answer := n.HTTP(http.MethodDelete, purgeDeadLetters, "")
	if status/100 != 4 || !strings.Contains(answer, "finish the upgrade") {
		t.Fatalf("with an old member, a command of the new version gets %d %s", status, answer)
	}
}

// expectNoWayBack tries the released build on a folder, a cluster and a backup of the new version.
func expectNoWayBack(t *testing.T, c *testcluster.Cluster, n *testcluster.Node) {
	t.Helper()
	released := testcluster.Released(t)
	backup := filepath.Join(t.TempDir(), "copy")
	expect(t, ask(t, n, "backup", backup), 0, "wrote")
	expect(t, testcluster.RunBinary(t, released, "", "restore", backup, "--data-dir", t.TempDir()), exitFailed, "this build")

	n.Stop()
	n.Binary = released
	expect(t, n.Start(), exitFailed, "this build is too old: data folder")
	newcomer := c.Add()
	newcomer.Binary = released
	expect(t, newcomer.Start(), exitFailed, "this build is too old: the cluster")
	c.Remove(newcomer)
	n.Binary = today
	n.Restart()
}

// checkLiveParts is checkParts for a cluster that was never down as a whole, and so has kept what is not durable.
func checkLiveParts(t *testing.T, n *testcluster.Node) {
	const transient = "/api/exchanges/%2F/transient"
	call(t, n, http.MethodGet, transient, "")
	call(t, n, http.MethodDelete, transient, "")
	checkParts(t, n)
}

// A new node must serve every feature with commands that the old ones can read.
func TestUpgradedNodeServesBesideOldOnes(t *testing.T) {
	t.Parallel()
	released := testcluster.Released(t)
	c := startBuilds(t, today, released, released)
	upgraded := c.Nodes[0]
	writeEarlyParts(t, upgraded)
	writeLateParts(t, upgraded)
	runEveryCommand(t, today, upgraded)
	awaitMembers(t, c.Nodes...)
	upgraded.Stop() // ends the sessions
	upgraded.Restart()
	checkLiveParts(t, upgraded)
	if s := awaitMembers(t, c.Nodes...); s.MachineVersion != testcluster.ReleasedMachineVersion {
		t.Errorf("with old members the status is %+v", s)
	}
}

func TestUpgradeOfACrashedNode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	folder, backup := filepath.Join(dir, "data"), filepath.Join(dir, "cluster.backup")
	n := writeFixtures(t, testcluster.Released(t), folder, backup)
	n.Kill()
	checkFixtures(t, folder, backup)
	n.Binary = today
	n.Restart()
	awaitNewVersion(t, n)
	checkParts(t, n)
}

func TestUpgradeOfAClusterThatCrashedUnderLoad(t *testing.T) {
	t.Parallel()
	released := testcluster.Released(t)
	c := startBuilds(t, released, released, released)
	l := startLoad(t, c.Nodes...)
	l.awaitProgress()
	c.Kill()
	for _, n := range c.Nodes {
		n.Binary = today
	}
	c.Start()
	awaitNewVersion(t, c.Nodes...)
	l.finish(c.Nodes[0])
}
