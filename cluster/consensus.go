package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/raftnet"
)

const (
	// electionTimeout applies to a silent leader. A dead process is replaced much sooner.
	electionTimeout = time.Second

	// maxAppendEntries keeps a request to a lagging follower near 16 MiB.
	maxAppendEntries = 32
)

// consensus is the node's raft, and what that knows of the leader and the members.
type consensus struct {
	*process

	// raft and transport may be read once admitted is true.
	admitted  atomic.Bool
	raft      *raft.Raft
	transport *raftnet.Transport

	// changed tells of raft's state and leader, and of what follows from them:
	// this node's leadership, its connection to the leader and its epoch.
	changed    broadcast
	lostLeader atomic.Pointer[leaderTerm]
}

// start runs once the node's cluster is on disk. Until then it answers no Raft call.
func (c *consensus) start(machine raft.FSM, guard raftnet.Guard) error {
	c.transport = raftnet.New(c.ctx, c.id, c.network, c.store, guard)
	r, err := c.newRaft(machine)
	if err != nil {
		return err
	}
	c.raft = r
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			c.changed.notify()
		}
		return false
	}))
	c.admitted.Store(true)
	c.transport.Attach(r)
	return nil
}

func (c *consensus) stop() error {
	if !c.admitted.Load() {
		return nil
	}
	defer c.transport.Wait()
	return c.raft.Shutdown().Error()
}

// newRaft has a goroutine of its own, since starting can halt too.
func (c *consensus) newRaft(machine raft.FSM) (r *raft.Raft, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		r, err = raft.NewRaft(c.raftConfig(), machine, haltingLog{c.store, c}, &voteStore{process: c.process}, c.store.Snapshots(), c.transport)
	}()
	<-done
	if r != nil {
		return r, nil
	}
	if cause := context.Cause(c.ctx); cause != nil {
		return nil, cause
	}
	return nil, fmt.Errorf("start raft in %s: %w", c.config.DataDir, err)
}

func (c *consensus) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(c.id)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	config.CommitTimeout = time.Second // the transport pushes commits
	config.MaxAppendEntries, config.BatchApplyCh = maxAppendEntries, true
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true

	// Raft counts entries. keepStorage snapshots and holds the log by bytes instead.
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = time.Hour, math.MaxUint64, 0

	// What matters in raft's log is reported here in Warren's own terms.
	level := hclog.Off
	if c.log.Enabled(c.ctx, slog.LevelDebug) {
		level = hclog.Info
	}
	bridge := slog.NewLogLogger(c.log.With("from", "raft").Handler(), slog.LevelDebug)
	config.Logger = hclog.New(&hclog.LoggerOptions{Level: level, Output: bridge.Writer(), DisableTime: true})
	return config
}

// paceHeartbeats slows them, or restores their rate. They are most of what an idle cluster does.
// Raft sends one every 10 to 20% of its timeout, so that rises. The lease stays, and bounds how slow they may be.
func (c *consensus) paceHeartbeats(slow bool) {
	timeout := electionTimeout
	if slow {
		timeout = electionTimeout * 5 / 2
	}
	config := c.raft.ReloadableConfig()
	if config.HeartbeatTimeout != timeout {
		config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
		_ = c.raft.ReloadConfig(config) // both timeouts are valid
	}
}

// leaderTerm is a leader in one term. The leader is empty while none is known.
type leaderTerm struct {
	leader string
	term   uint64
}

func (c *consensus) currentLeader() leaderTerm {
	_, id := c.raft.LeaderWithID()
	return leaderTerm{string(id), c.raft.CurrentTerm()}
}

// liveLeader is raft's leader, unless that is known to have died or stepped down.
func (c *consensus) liveLeader() string {
	current := c.currentLeader()
	if lost := c.lostLeader.Load(); lost != nil && *lost == current {
		return ""
	}
	return current.leader
}

func (c *consensus) role() string {
	if !c.admitted.Load() {
		return RoleJoining
	}
	switch self, listed := c.server(c.id); {
	case c.raft.State() == raft.Leader:
		return RoleLeader
	case !listed || self.Suffrage != raft.Voter:
		return RoleNonvoter
	case c.raft.State() == raft.Candidate:
		return RoleCandidate
	default:
		return RoleFollower
	}
}

// servers is raft's latest configuration. A server's address there is its node name.
func (c *consensus) servers() []raft.Server { return c.raft.GetConfiguration().Configuration().Servers }

// allMembers lists ids, with this node's even if it is no member yet.
func (c *consensus) allMembers() []string { return append(c.otherMembers(), c.id) }

// otherMembers lists ids.
func (c *consensus) otherMembers() (ids []string) {
	for _, s := range c.servers() {
		if string(s.ID) != c.id {
			ids = append(ids, string(s.ID))
		}
	}
	return ids
}

func (c *consensus) server(id string) (raft.Server, bool) {
	for _, s := range c.servers() {
		if string(s.ID) == id {
			return s, true
		}
	}
	return raft.Server{}, false
}

func (c *consensus) serverNamed(name string) (raft.Server, bool) {
	for _, s := range c.servers() {
		if string(s.Address) == name {
			return s, true
		}
	}
	return raft.Server{}, false
}

func (c *consensus) memberName(id string) string {
	if id == c.id {
		return c.config.NodeName
	}
	s, _ := c.server(id)
	return string(s.Address)
}

// countVoters counts the voters among servers, and those of them that are in fit.
func countVoters[Answer any](servers []raft.Server, fit map[string]Answer) (voters, fitVoters int) {
	for _, s := range servers {
		if s.Suffrage == raft.Voter {
			voters++
			if _, ok := fit[string(s.ID)]; ok {
				fitVoters++
			}
		}
	}
	return voters, fitVoters
}

func majority(voters int) int { return voters/2 + 1 }

// byName sorts a copy, with mq-9 before mq-10.
func byName(servers []raft.Server) []raft.Server {
	stem := func(s raft.Server) string { return strings.TrimRight(string(s.Address), "0123456789") }
	return slices.SortedFunc(slices.Values(servers), func(a, b raft.Server) int {
		return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a.Address), len(b.Address)), cmp.Compare(a.Address, b.Address))
	})
}
