package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/command"
)

const (
	reportInterval = 500 * time.Millisecond

	// A node that no leader counts as alive is not ready after readyTimeout, and ends
	// its own sessions after sessionTimeout: before the leader does, at epochTimeout.
	readyTimeout   = 2 * time.Second
	sessionTimeout = 8 * time.Second
	epochTimeout   = 10 * time.Second
)

// report is a node's sign of life. It travels outside the log.
type report struct {
	Uptime   time.Duration // echoed by the leader if it counts the report
	Name     string
	Applied  uint64
	HasEpoch bool
	Token    uint64
}

// contact is what the leader knows of a node's liveness.
type contact struct {
	name        string
	heardAt     time.Time
	connections int
	applied     uint64
	expected    uint64 // what the leader had applied at the node's last report
	caughtUp    bool

	// The node reported token after it had asked for any epoch up to the index tokenAfter.
	token, tokenAfter uint64
}

type contacts struct {
	since time.Time // each node gets a full timeout from the election
	news  wakeup

	mu    *sync.Mutex
	nodes map[string]contact
}

func newContacts() contacts {
	return contacts{since: time.Now(), news: newWakeup(), mu: new(sync.Mutex), nodes: map[string]contact{}}
}

func (c contacts) change(id string, change func(*contact)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node := c.nodes[id]
	change(&node)
	c.nodes[id] = node
}

func (c contacts) all() map[string]contact {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.nodes)
}

// hear counts a report, unless the node has entries to apply and applies none.
func (l *leadership) hear(id string, r report) (alive bool) {
	l.contacts.change(id, func(c *contact) {
		alive = r.Applied > c.applied || r.Applied >= c.expected
		if alive {
			c.heardAt = time.Now()
		}
		c.caughtUp = r.HasEpoch && r.Applied >= c.expected
		c.token, c.tokenAfter = r.Token, c.expected
		c.name, c.applied, c.expected = r.Name, r.Applied, l.replica.applied.Load()
	})
	return alive && l.current()
}

// watchMembers ends the epochs of dead and silent nodes, and promotes those that have caught up.
func (l *leadership) watchMembers() {
	defer l.consensus.paceHeartbeats(false)
	for disturbed := l.contacts.since; ; {
		var epochs []command.EpochInfo
		l.replica.with(func(m *fsm.Machine) { epochs = m.View().Epochs() })
		known := l.contacts.all()
		wait := beat.Until(reportInterval)
		for _, e := range epochs {
			if c := known[string(e.Node)]; e.Open && string(e.Node) != l.id && l.judge(e, c) {
				wait = 10*time.Millisecond + backoff(disturbed, reportInterval)
			}
		}
		for id, c := range known {
			l.updateMember(id, c)
		}
		l.consensus.paceHeartbeats(l.allAnswer())
		select {
		case <-l.contacts.news:
			disturbed = time.Now()
		case <-time.After(wait):
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *leadership) allAnswer() bool {
	isSilent := func(id string) bool { return !l.consensus.transport.Progress(raft.ServerID(id)).Answering }
	return !slices.ContainsFunc(l.consensus.otherMembers(), isSilent)
}

// judge ends an epoch whose node is gone or silent. It tells whether the case is in doubt.
func (l *leadership) judge(e command.EpochInfo, c contact) (doubtful bool) {
	var reason string
	switch {
	case min(time.Since(l.contacts.since), time.Since(c.heardAt)) >= epochTimeout:
		reason = "it has been silent"
	case uint64(e.ID) <= c.tokenAfter && e.Token != c.token:
		reason = "it has restarted" // and may take long to catch up and say so itself
	case c.connections > 0:
		return false
	case l.isGone(string(e.Node)):
		reason = "its process is gone"
	default:
		return true
	}
	if l.commit(command.ClusterEntry(&command.EndEpoch{Epoch: e.ID})) == nil {
		l.log.Warn("closed the connections of a member", "member", e.NodeName, "reason", reason)
	}
	return false
}

func (l *leadership) isGone(id string) bool {
	ctx, cancel := context.WithTimeout(l.ctx, pollTimeout)
	defer cancel()
	return l.network.Probe(ctx, id)
}
