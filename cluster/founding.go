package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/store/waitlock"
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
	mu       waitlock.Mutex
	mayFound bool // from when the folder is open until the node asks to join a cluster
}

// seekAdmission runs until the node has founded or joined a cluster.
func (m *membership) seekAdmission() error {
	m.founder.mu.Lock()
	m.founder.mayFound = true
	m.founder.mu.Unlock()
	for news := time.Now(); ; {
		if err := m.tryAdmission(); err != nil || m.folder.identity().Cluster != "" {
			return err
		}
		select {
		case <-m.found:
			news = time.Now()
		case <-time.After(backoff(news, time.Second)):
		case <-m.ctx.Done():
			return context.Cause(m.ctx)
		}
	}
}

// tryAdmission takes one step. Its errors are fatal.
func (m *membership) tryAdmission() error {
	// A promise is judged only by answers that are newer than it.
	promised := m.folder.identity().Plan
	ids := m.gossipIDs()
	if promised != nil && !slices.Contains(ids, promised.Founders[0].ID) {
		ids = append(ids, promised.Founders[0].ID)
	}
	peers := m.survey(m.ctx, ids, surveyTimeout)
	if promised != nil {
		return m.followPromise(promised, peers)
	}
	if err := m.objection(peers); err != nil {
		return err
	}
	if m.seesCluster(peers) {
		return m.join(peers)
	}
	return m.coordinate(peers)
}

func (m *membership) seesCluster(peers map[string]status) bool {
	for _, s := range peers {
		if s.Cluster != "" {
			return true
		}
	}
	if m.gossip != nil {
		for _, card := range m.gossip.Others() {
			if card.Cluster != "" {
				return true
			}
		}
	}
	return false
}

// objection finds a conflict with its peers in which this empty node must give way.
func (m *membership) objection(peers map[string]status) error {
	expecting := map[int]int{m.config.Expect: 1}
	for _, s := range peers {
		if s.Name == m.config.NodeName && (s.Cluster != "" || s.Started <= m.started.UnixNano()) {
			return nameTaken(s.Name)
		}
		expecting[s.Expect]++
	}
	if m.config.Expect <= 1 || m.seesCluster(peers) {
		return nil
	}
	for expect, nodes := range expecting {
		if expect > 1 && nodes > expecting[m.config.Expect] {
			return fmt.Errorf("this node has --expect %d, but %d other nodes have --expect %d", m.config.Expect, nodes, expect)
		}
	}
	return nil
}

func nameTaken(name string) error {
	return fmt.Errorf("the node name %q is taken by a running node: give each node its own --node-name", name)
}

// coordinate founds a cluster if enough nodes are there and this one has the lowest id.
func (m *membership) coordinate(peers map[string]status) error {
	expect := m.config.Expect
	founders := []planMember{{m.id, m.config.NodeName}}
	if expect <= 1 {
		if len(m.config.Join) > 0 && (len(peers) > 0 || !m.founder.joinsOnlyItself.Load()) {
			m.waitFor(slog.LevelInfo, "no cluster has answered at the --join addresses; to found one, give each node --expect")
			return nil
		}
		return m.pursue(founders)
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
	case len(founders) >= expect && m.id < founders[1].ID:
		return m.pursue(founders[:expect])
	case len(founders) >= expect:
	case disagreeing != "":
		s := peers[disagreeing]
		m.waitFor(slog.LevelWarn, "this node has --expect %d, but node %q has --expect %d", expect, s.Name, s.Expect)
	default:
		m.waitFor(slog.LevelInfo, "found %d of the %d nodes that are to found the cluster", len(founders), expect)
	}
	return nil
}

func (m *membership) pursue(founders []planMember) error {
	p := &plan{Cluster: rand.Text(), Founders: founders}
	if !m.beginPursuit(p) {
		return nil
	}
	defer m.founder.pursuing.Store(nil)
	ctx, cancel := context.WithTimeout(m.ctx, 5*time.Second)
	defer cancel()
	for _, f := range founders[1:] {
		if _, err := promiseCall.Call(ctx, m.network, f.ID, *p); err != nil {
			m.log.Debug("founding put off", "node", f.Name, "error", err)
			return nil
		}
	}
	return m.adopt(p)
}

func (m *membership) beginPursuit(p *plan) bool {
	m.founder.mu.Lock()
	defer m.founder.mu.Unlock()
	if !m.founder.mayFound || m.folder.identity().Plan != nil {
		return false
	}
	m.founder.pursuing.Store(p)
	return true
}

// renounceFounding fails if the node has already made a promise.
func (m *membership) renounceFounding() bool {
	m.founder.mu.Lock()
	defer m.founder.mu.Unlock()
	if m.folder.identity().Plan != nil {
		return false
	}
	m.founder.mayFound = false
	return true
}

func (m *membership) adopt(p *plan) error {
	m.log.Info("founding a cluster", "cluster", p.Cluster, "nodes", len(p.Founders))
	return m.folder.update(func(i *identity) { i.Cluster, i.Plan = p.Cluster, p })
}

// promise answers a coordinator.
func (m *membership) promise(p plan) error {
	m.founder.mu.Lock()
	defer m.founder.mu.Unlock()
	defer m.found.wake()
	switch self := m.folder.identity(); {
	case self.Plan != nil && self.Plan.Cluster == p.Cluster:
		return nil
	case !m.founder.mayFound || len(p.Founders) == 0 || self.Plan != nil || self.Cluster != "" ||
		m.founder.pursuing.Load() != nil || m.seesCluster(nil):
		return errors.New("the node is not free to found a cluster")
	}
	err := m.folder.update(func(i *identity) { i.Plan = &p })
	if err != nil {
		m.fail(err)
	}
	return err
}

// followPromise adopts the promised plan once it is decided, and drops it once it never can be.
func (m *membership) followPromise(p *plan, peers map[string]status) error {
	coordinator := p.Founders[0]
	replaced := false
	for _, s := range peers {
		if s.Cluster == p.Cluster {
			return m.adopt(p)
		}
		replaced = replaced || s.Name == coordinator.Name && s.ID != coordinator.ID
	}
	// A wiped coordinator may have decided, but that matters only if another founder heard of it.
	allAnswer := !slices.ContainsFunc(p.Founders[1:], func(f planMember) bool { return f.ID != m.id && peers[f.ID].ID == "" })
	s, answers := peers[coordinator.ID]
	if answers && s.Pursuing != p.Cluster || !answers && replaced && allAnswer {
		return m.folder.update(func(i *identity) { i.Plan = nil })
	}
	if !answers {
		m.waitFor(slog.LevelInfo, "node %q began to found the cluster, and does not answer", coordinator.Name)
	}
	return nil
}
