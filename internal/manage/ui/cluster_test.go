//go:build browser

package ui_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestThePageLivesThroughTheLeadersDeath(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	b := loggedIn(t, cluster.Followers()[0])
	b.see("main", "All 3 nodes are up")
	b.clickInMenu("Nodes")
	leader := cluster.Leader()
	b.see("main tbody", leader.Name+" leader")
	if leader == b.node {
		b.node = cluster.Followers()[0]
		b.open("nodes")
	}

	leader.Kill()
	cluster.Leader()
	b.refresh()
	b.see("main", "Not answering: "+leader.Name, cluster.Leader().Name+" leader")
	b.clickInMenu("Queues")
	b.click("New queue")
	b.fill("Name", "after")
	b.submit("Create")
	b.see("main tbody", "after")

	// Without a majority, what is old says so, and the nodes' state can still be read, even after a reload.
	second := cluster.Others(b.node)[0]
	second.Kill()
	b.refresh()
	b.see("main [data-old]", "after")
	b.click("See which nodes answer")
	down := []string{leader.Name, second.Name}
	slices.Sort(down)
	b.see("main", "The cluster is stopped", "Not answering: "+strings.Join(down, ", "), second.Name+" unreachable")
	b.open("")
	b.do(chromedp.Reload())
	b.see("main", "The cluster is stopped", "Not answering: "+strings.Join(down, ", "), "warren recover")
	b.inspect("stopped")
	cluster.Start()
	b.open("queues")
	b.see("main tbody", "after")

	// When the page's own node goes, it warns, keeps what it had, and needs no reload or login afterwards.
	b.node.Kill()
	b.refresh()
	b.see(".outage", "This node is not answering")
	b.see("main [data-old]", "after")
	b.inspect("outage")
	cluster.Start()
	call(t, leader, "PUT", "queues/%2F/later", "{}")
	b.see("main tbody", "later")
	b.seeOnly(".outage, [data-old]", "")
}

func TestAnUpgradeUnderWayIsShown(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, 3)
	old := cluster.Nodes[2]
	old.Binary = testcluster.Released(t)
	cluster.Start()
	b := loggedIn(t, cluster.Nodes[0])
	for _, page := range []string{"", "nodes"} {
		b.open(page)
		b.see(card("Upgrade under way"), "Machine version 1, on the way to", "Held back by "+old.Name, "Still possible",
			old.Name+" holds it back "+testcluster.ReleasedName)
	}
	b.inspect("upgrade")

	old.Binary = ""
	old.Restart()
	b.awaitStored("cluster", `"under_way":false`)
	b.refresh()
	b.seeOnly(card("Upgrade under way"), "")
}
