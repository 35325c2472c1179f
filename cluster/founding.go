package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// plan is a proposed first membership. Founding takes two phases: every founder
// promises durably to this plan alone, and then its coordinator decides by
// adopting it. The others follow once they see a founder that has.
type plan struct {
	Cluster  string
	Founders []planMember // the coordinator first
}

type planMember struct{ ID, Name string }

func (p *plan) configuration() (c raft.Configuration) {
	for _, f := range p.Founders {
		c.Servers = append(c.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(f.ID), Address: raft.ServerAddress(f.Name)})
	}
	return c
}

// founder is an empty node's part in founding.
type founder struct {
	joinsOnlyItself atomic.Bool
	pursuing        atomic.Pointer[plan]

	// mu makes promising, pursuing and joining exclude each other.
	mu       sync.Mutex
	mayFound bool // from when the folder is open until the node asks to join a cluster
}

// seekAdmission runs until the node has founded or joined a cluster.
func (n *Node) seekAdmission() {
	for news := time.Now(); n.ctx.Err() == nil; {
		err := n.tryAdmission()
		if err == nil && n.folder.identity().Cluster != "" {
			if err = n.startRaft(); err == nil {
				return
			}
		}
		if err != nil {
			n.fail(err)
			return
		}
		select {
		case <-n.found:
			news = time.Now()
		case <-time.After(backoff(news, time.Second)):
		case <-n.ctx.Done():
		}
	}
}

// tryAdmission takes one step. Its errors are fatal.
func (n *Node) tryAdmission() error {
	// A promise is judged only by answers that are newer than it.
	promised := n.folder.identity().Plan
	ids := n.gossipIDs()
	if promised != nil && !slices.Contains(ids, promised.Founders[0].ID) {
		ids = append(ids, promised.Founders[0].ID)
	}
	peers := n.survey(n.ctx, ids, surveyTimeout)
	if promised != nil {
		return n.followPromise(promised, peers)
	}
	if err := n.objection(peers); err != nil {
		return err
	}
	if n.seesCluster(peers) {
		return n.join(peers)
	}
	return n.coordinate(peers)
}

func (n *Node) seesCluster(peers map[string]status) bool {
	for _, s := range peers {
		if s.Cluster != "" {
			return true
		}
	}
	if n.gossip != nil {
		for _, card := range n.gossip.Others() {
			if card.Cluster != "" {
				return true
			}
		}
	}
	return false
}

// objection finds a conflict with its peers in which this empty node must give way.
func (n *Node) objection(peers map[string]status) error {
	expecting := map[int]int{n.config.Expect: 1}
	for _, s := range peers {
		if s.Name == n.config.NodeName && (s.Cluster != "" || s.Started <= n.started.UnixNano()) {
			return nameTaken(s.Name)
		}
		expecting[s.Expect]++
	}
	if n.config.Expect <= 1 || n.seesCluster(peers) {
		return nil
	}
	for expect, nodes := range expecting {
		if expect > 1 && nodes > expecting[n.config.Expect] {
			return fmt.Errorf("this node has --expect %d, but %d other nodes have --expect %d", n.config.Expect, nodes, expect)
		}
	}
	return nil
}

func nameTaken(name string) error {
	return fmt.Errorf("the node name %q is taken by a running node: give each node its own --node-name", name)
}

// coordinate founds a cluster if enough nodes are there and this one has the lowest id.
func (n *Node) coordinate(peers map[string]status) error {
	expect := n.config.Expect
	founders := []planMember{{n.id, n.config.NodeName}}
	if expect <= 1 {
		if len(n.config.Join) > 0 && (len(peers) > 0 || !n.founder.joinsOnlyItself.Load()) {
			n.waitFor(slog.LevelInfo, "no cluster has answered at the --join addresses; to found one, give each node --expect")
			return nil
		}
		return n.pursue(founders)
	}
	disagreeing := ""
	for _, id := range slices.Sorted(maps.Keys(peers)) {
		switch s := peers[id]; {
		case s.Expect == expect && !slices.ContainsFunc(founders, func(f planMember) bool { return f.Name == s.Name }):
			founders = append(founders, planMember{s.ID, s.Name})
		case s.Expect != expect && s.Expect > 1:
			disagreeing = id
		}
	}
	switch {
	case len(founders) >= expect && n.id < founders[1].ID:
		return n.pursue(founders[:expect])
	case len(founders) >= expect:
	case disagreeing != "":
		s := peers[disagreeing]
		n.waitFor(slog.LevelWarn, "this node has --expect %d, but node %q has --expect %d", expect, s.Name, s.Expect)
	default:
		n.waitFor(slog.LevelInfo, "found %d of the %d nodes that are to found the cluster", len(founders), expect)
	}
	return nil
}

func (n *Node) pursue(founders []planMember) error {
	p := &plan{Cluster: rand.Text(), Founders: founders}
	if !n.beginPursuit(p) {
		return nil
	}
	defer n.founder.pursuing.Store(nil)
	ctx, cancel := context.WithTimeout(n.ctx, 5*time.Second)
	defer cancel()
	for _, f := range founders[1:] {
		if _, err := promiseCall.Call(ctx, n.network, f.ID, *p); err != nil {
			n.log.Debug("founding put off", "node", f.Name, "error", err)
			return nil
		}
	}
	return n.adopt(p)
}

func (n *Node) beginPursuit(p *plan) bool {
	n.founder.mu.Lock()
	defer n.founder.mu.Unlock()
	if !n.founder.mayFound || n.folder.identity().Plan != nil {
		return false
	}
	n.founder.pursuing.Store(p)
	return true
}

// renounceFounding fails if the node has already made a promise.
func (n *Node) renounceFounding() bool {
	n.founder.mu.Lock()
	defer n.founder.mu.Unlock()
	if n.folder.identity().Plan != nil {
		return false
	}
	n.founder.mayFound = false
	return true
}

func (n *Node) adopt(p *plan) error {
	n.log.Info("founding a cluster", "cluster", p.Cluster, "nodes", len(p.Founders))
	return n.folder.update(func(i *identity) { i.Cluster, i.Plan = p.Cluster, p })
}

// promise answers a coordinator.
func (n *Node) promise(p plan) error {
	n.founder.mu.Lock()
	defer n.founder.mu.Unlock()
	defer n.found.ring()
	switch self := n.folder.identity(); {
	case self.Plan != nil && self.Plan.Cluster == p.Cluster:
		return nil
	case !n.founder.mayFound || len(p.Founders) == 0 || self.Plan != nil || self.Cluster != "" ||
		n.founder.pursuing.Load() != nil || n.seesCluster(nil):
		return errors.New("the node is not free to found a cluster")
	}
	err := n.folder.update(func(i *identity) { i.Plan = &p })
	if err != nil {
		n.fail(err)
	}
	return err
}

// followPromise adopts the promised plan once it is decided, and drops it once it never can be.
func (n *Node) followPromise(p *plan, peers map[string]status) error {
	coordinator := p.Founders[0]
	replaced := false
	for _, s := range peers {
		if s.Cluster == p.Cluster {
			return n.adopt(p)
		}
		replaced = replaced || s.Name == coordinator.Name && s.ID != coordinator.ID
	}
	// A wiped coordinator may have decided, but that matters only if another founder heard of it.
	allAnswer := !slices.ContainsFunc(p.Founders[1:], func(f planMember) bool { return f.ID != n.id && peers[f.ID].ID == "" })
	s, answers := peers[coordinator.ID]
	if answers && s.Pursuing != p.Cluster || !answers && replaced && allAnswer {
		return n.folder.update(func(i *identity) { i.Plan = nil })
	}
	if !answers {
		n.waitFor(slog.LevelInfo, "node %q began to found the cluster, and does not answer", coordinator.Name)
	}
	return nil
}
