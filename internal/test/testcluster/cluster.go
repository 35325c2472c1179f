// Package testcluster runs clusters of real warren processes for tests.
//
//	func TestMain(m *testing.M) { testcluster.Main(m) }
//
//	func TestFailover(t *testing.T) {
//		c := testcluster.Start(t, 3, "--segment-size", "64KiB")
//		conn := c.Followers()[0].Dial()
//		c.Leader().Kill()
//		...
//	}
//
// For variables, another binary or flags of one node, call New, set the nodes'
// fields and then call Cluster.Start. Node.Addrs has each node's listeners.
//
// A failure ends the test, so call it from the test's own goroutine. When the
// test ends, its processes are killed and, if it failed, their logs are printed.
//
// It imports none of the project's packages: it runs the binary.
package testcluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
)

// Cluster is a set of nodes that are set up to find each other.
type Cluster struct {
	Nodes []*Node

	t      testing.TB
	dir    string
	secret string
	flags  []string
	expect int
	named  int
}

// Start runs a cluster of 1, 3 or 5 nodes, with extra flags for each, and waits until all are ready.
func Start(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, size, flags...)
	c.Start()
	return c
}

// New lays out a cluster and starts nothing.
func New(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir(), secret: rand.Text(), flags: flags, expect: size}
	for range size {
		c.Add()
	}
	return c
}

// Add lays out one more node, with an empty folder and the founders' --expect, and does not start it.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	name := fmt.Sprintf("node%d", c.named)
	c.named++
	n := &Node{
		Name: name, DataDir: filepath.Join(c.dir, name), Addrs: FreeAddrs(c.t),
		Secret: c.secret, Flags: slices.Clone(c.flags), t: c.t, cluster: c,
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Remove kills the node if it is running, and forgets it. The other nodes are not told.
func (c *Cluster) Remove(n *Node) {
	c.t.Helper()
	if n.Running() {
		n.Kill()
	}
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Start runs the nodes that are down, and waits until all are ready.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	for _, n := range c.Nodes {
		n.AwaitReady()
	}
}

// Kill sends SIGKILL to all nodes that are up before it waits for any.
func (c *Cluster) Kill() {
	c.t.Helper()
	Kill(slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() })...)
}

// Stop ends the running nodes in good order, one by one.
func (c *Cluster) Stop() {
	c.t.Helper()
	for _, n := range c.Running() {
		n.Stop()
	}
}

// Running lists the nodes that are neither down nor paused.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() || n.paused })
}

// Leader waits until all running nodes name the same one of them as their only leader.
func (c *Cluster) Leader() (leader *Node) {
	c.t.Helper()
	Eventually(c.t, "the running nodes agree on a leader", func() error {
		running := c.Running()
		var names []string
		for _, n := range running {
			name, err := n.leaderName()
			if err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
			names = append(names, name)
		}
		names = slices.Compact(names)
		for _, leader = range running {
			if slices.Equal(names, []string{leader.Name}) {
				return nil
			}
		}
		return fmt.Errorf("they name %q", names)
	})
	return leader
}

// Followers lists the running nodes other than the leader.
func (c *Cluster) Followers() []*Node {
	c.t.Helper()
	return c.Others(c.Leader())
}

// Others lists the running nodes other than the given ones.
func (c *Cluster) Others(but ...*Node) []*Node {
	return slices.DeleteFunc(c.Running(), func(n *Node) bool { return slices.Contains(but, n) })
}

// Member is a row of /api/nodes.
type Member struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	Role    string `json:"raft_role"`
}

// Members asks the node for /api/nodes.
func (n *Node) Members() (members []Member, err error) {
	status, body, err := request(http.MethodGet, n.apiURL("/api/nodes"), "")
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("/api/nodes answers %d: %s", status, body)
	}
	err = json.Unmarshal([]byte(body), &members)
	return members, err
}

func (n *Node) leaderName() (string, error) {
	members, err := n.Members()
	if err != nil {
		return "", err
	}
	leaders := slices.DeleteFunc(members, func(m Member) bool { return m.Role != "leader" })
	if len(leaders) != 1 {
		return "", fmt.Errorf("it lists %d leaders", len(leaders))
	}
	return leaders[0].Name, nil
}
