package lab

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Cluster is a set of nodes that serve together, and one spare machine.
type Cluster struct {
	lab      *Lab
	name     string
	size     int
	machines []*Node

	mu      sync.Mutex
	members []*Node
	leader  string
	term    uint64
}

// Found starts a cluster whose nodes are called name1, name2 and so on. It does not wait for them.
func (l *Lab) Found(name string, size int) (*Cluster, error) {
	c, err := l.newCluster(name, size, size+1)
	if err != nil {
		return nil, err
	}
	for i, n := range c.machines {
		n.skewable = i > 0 && l.config.ClockBinary != ""
		// With a majority on the released build, no loss of members lets the version rise too soon.
		n.released = i >= size/2 && l.In(HalfUpgraded)
	}
	l.mu.Lock()
	l.clusters = append(l.clusters, c)
	l.mu.Unlock()
	for _, n := range c.Members() {
		if err := n.Resume(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// SetAside makes a cluster of one stopped node. No fault strikes it, and it cannot reach the clusters that exist.
func (l *Lab) SetAside(name string) (*Cluster, error) {
	c, err := l.newCluster(name, 1, 1)
	if err != nil {
		return nil, err
	}
	var links []Link
	for _, other := range l.Clusters() {
		for _, n := range other.machines {
			links = append(links, Link{c.machines[0], n}, Link{n, c.machines[0]})
		}
	}
	return c, Cut(links)
}

func (l *Lab) newCluster(name string, size, machines int) (*Cluster, error) {
	l.mu.Lock()
	l.sites++
	site := l.sites
	l.mu.Unlock()
	c := &Cluster{lab: l, name: name, size: size}
	for i := 1; i <= machines; i++ {
		n, err := newNode(c, fmt.Sprintf("%s%d", name, i), fmt.Sprintf("%s.%d.%d", subnet, site, i))
		if err != nil {
			return nil, err
		}
		n.founder = i <= size
		c.machines = append(c.machines, n)
	}
	c.members = slices.Clone(c.machines[:size])
	return c, nil
}

// Members returns the nodes that belong to the cluster, running or not.
func (c *Cluster) Members() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members)
}

// Machines returns the members and the spare.
func (c *Cluster) Machines() []*Node { return slices.Clone(c.machines) }

// Leader returns the member that won the latest election in the logs, or else the first.
func (c *Cluster) Leader() *Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[max(0, slices.IndexFunc(c.members, func(n *Node) bool { return n.Name == c.leader }))]
}

func (c *Cluster) noteLeader(name string, term uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if term >= c.term {
		c.leader, c.term = name, term
	}
}

// Grow starts the spare machine, which joins by itself.
func (c *Cluster) Grow() (*Node, error) {
	c.mu.Lock()
	spare := c.machines[slices.IndexFunc(c.machines, func(n *Node) bool { return !slices.Contains(c.members, n) })]
	c.members = append(c.members, spare)
	c.mu.Unlock()
	return spare, spare.Resume()
}

// Retire makes a node that the cluster has removed the spare machine.
func (c *Cluster) Retire(n *Node) error {
	c.mu.Lock()
	c.members = slices.DeleteFunc(c.members, func(member *Node) bool { return member == n })
	c.mu.Unlock()
	n.Stop()
	return n.Wipe()
}

func (c *Cluster) joinList() string {
	var addresses []string
	for _, n := range c.machines {
		addresses = append(addresses, n.address(gossipPort))
	}
	return strings.Join(addresses, ",")
}
