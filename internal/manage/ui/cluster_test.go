//go:build browser

package ui_test

import (
	"testing"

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
	b.see("main", "Not answering: "+leader.Name, cluster.Leader().Name+" leader")
	b.clickInMenu("Queues")
	b.click("New queue")
	b.fill("Name", "after")
	b.submit("Create")
	b.see("main tbody", "after")

	// When the page's own node goes, it warns, keeps what it had, and needs no reload or login afterwards.
	b.node.Kill()
	b.see(".outage", "This node is not answering")
	b.see("main tbody", "after")
	cluster.Start()
	call(t, leader, "PUT", "queues/%2F/later", "{}")
	b.see("main tbody", "later")
	b.seeOnly(".outage", "")
}
