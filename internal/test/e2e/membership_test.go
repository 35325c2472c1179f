package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// expectOneCluster checks that the nodes list each other alone, and share their queues.
func expectOneCluster(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	leader := c.Leader()
	var publishers []*publisher
	for _, n := range c.Nodes {
		testcluster.Eventually(t, n.Name+" lists all members as voting", func() error {
			members, err := n.Members()
			if err == nil && !slices.EqualFunc(members, c.Nodes, func(m testcluster.Member, n *testcluster.Node) bool {
				return m.Name == n.Name && m.Running && (m.Role == "leader" || m.Role == "follower")
			}) {
				return fmt.Errorf("it lists %+v", members)
			}
			return err
		})
		publishers = append(publishers, fill(t, n, "shared", 1, bodyBytes))
	}
	drain(t, leader, publishers...)
}

func TestNodesKilledWhileFoundingFormOneCluster(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := testcluster.New(t, 3)
			for _, n := range c.Nodes {
				n.Start()
			}
			for range 8 {
				time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) // picks the moment of the crash
				n := c.Nodes[random.IntN(len(c.Nodes))]
				n.Kill()
				n.Start()
			}
			c.Start()
			expectOneCluster(t, c)
		})
	}
}

// Each node comes back where the others remember a different member.
func TestNodesMayTradeAddresses(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	kept := fill(t, c.Nodes[0], "kept", 500, bodyBytes)
	c.Stop()
	for i := range c.Nodes[1:] {
		c.Nodes[i].Addrs, c.Nodes[i+1].Addrs = c.Nodes[i+1].Addrs, c.Nodes[i].Addrs
	}
	c.Start()
	drain(t, c.Nodes[1], kept)
	expectOneCluster(t, c)
}
