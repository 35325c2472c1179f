package lab

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/jepsen/history"
)

// Any returns a member at random.
func (c *Cluster) Any() *Node {
	members := c.Members()
	return members[rand.N(len(members))]
}

// AllVote fails unless the cluster has exactly the lab's members, all running and voting.
func (c *Cluster) AllVote(ctx context.Context) error {
	var status struct {
		Members []struct {
			Name           string
			Voter, Running bool
		}
	}
	if err := c.Any().API(ctx, http.MethodGet, "/api/cluster", nil, &status); err != nil {
		return err
	}
	members := c.Members()
	complete := len(status.Members) == len(members)
	for _, m := range status.Members {
		complete = complete && m.Voter && m.Running && slices.ContainsFunc(members, func(n *Node) bool { return n.Name == m.Name })
	}
	if !complete {
		return fmt.Errorf("%v should all vote, but the cluster has %+v", members, status.Members)
	}
	return nil
}

// RecordHashes records the replicas' hashes at one log index. It fails unless all members gave one.
func (c *Cluster) RecordHashes(ctx context.Context) error {
	recorder := c.lab.config.Recorder
	start := recorder.Now()
	var answer struct {
		Index  int
		Hashes map[string]string
	}
	if err := c.Any().API(ctx, http.MethodGet, "/api/cluster/hashes", nil, &answer); err != nil {
		return err
	}
	recorder.Add(history.Op{Kind: history.Hashes, Outcome: history.OK, Start: start, Count: answer.Index, Hashes: answer.Hashes})
	for _, n := range c.Members() {
		if answer.Hashes[n.Name] == "" {
			return fmt.Errorf("%s has no hash at index %d", n, answer.Index)
		}
	}
	return nil
}

// Remove asks any member to take the node out of the cluster, unless it is out already.
func (c *Cluster) Remove(ctx context.Context, n *Node) error {
	err := c.Any().API(ctx, http.MethodDelete, "/api/cluster/members/"+n.Name, nil, nil)
	if answer, ok := errors.AsType[*refusal](err); ok && answer.status == http.StatusNotFound {
		return nil
	}
	return err
}

// MoveLeader asks any member to make the node the leader.
func (c *Cluster) MoveLeader(ctx context.Context, n *Node) error {
	return c.Any().API(ctx, http.MethodPut, "/api/cluster/leader", map[string]string{"name": n.Name}, nil)
}
