package lab

import (
	"context"
	"fmt"
	"net/http"
	"slices"
)

// binary needs the node's lock.
func (n *Node) binary() string {
	config := n.cluster.lab.config
	switch {
	case n.released:
		return config.ReleasedBinary
	case n.skewable:
		return config.ClockBinary
	default:
		return config.Binary
	}
}

// Released tells whether the node's next process runs the released build.
func (n *Node) Released() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.released
}

// SetReleased chooses the build of the node's next process.
func (n *Node) SetReleased(released bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.released = released
}

// FinishUpgrade gives every machine today's build for its next process, and ends the mode
// HalfUpgraded. It returns the nodes that had the released one.
func (l *Lab) FinishUpgrade() (behind []*Node) {
	for _, c := range l.Clusters() {
		for _, n := range c.machines {
			if n.Released() {
				n.SetReleased(false)
				behind = append(behind, n)
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.modes = slices.DeleteFunc(l.modes, func(mode Mode) bool { return mode == HalfUpgraded })
	return behind
}

// ExpectVersionAbove fails unless the cluster has a newer machine version in force.
func (c *Cluster) ExpectVersionAbove(ctx context.Context, old int) error {
	var status struct {
		Version int `json:"machine_version"`
	}
	err := c.Any().API(ctx, http.MethodGet, "/api/cluster", nil, &status)
	if err == nil && status.Version <= old {
		err = fmt.Errorf("the machine version of %s is still %d", c.name, status.Version)
	}
	return err
}
