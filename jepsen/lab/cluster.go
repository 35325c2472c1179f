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
	c := &Cluster{lab: l, name: name, size: size}
	site := len(l.Clusters()) + 1
	for i := 1; i <= size+1; i++ {
		n, err := newNode(c, fmt.Sprintf("%s%d", name, i), fmt.Sprintf("%s.%d.%d", subnet, site, i))
		if err != nil {
			return nil, err
		}
		n.founder, n.skewable = i <= size, i > 1 && l.config.ClockBinary != ""
		c.machines = append(c.machines, n)
	}
	c.members = slices.Clone(c.machines[:size])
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
