package cluster

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// campaignTime is how long an election under way is left in peace.
	campaignTime = 300 * time.Millisecond

	pollTimeout = 250 * time.Millisecond
)

// elector calls elections sooner than raft would.
type elector struct {
	*process
	consensus  *consensus
	membership *membership

	campaignedAt atomic.Int64 // the uptime at which it last called one
}

func (e *elector) campaigning() bool {
	at := time.Duration(e.campaignedAt.Load())
	return at != 0 && e.uptime()-at < campaignTime
}

// hastenElections spares the wait for raft's timeout whenever a majority agrees
// that there is no leader: at start, and when the leader's process has died.
// Raft's votes still decide, so a mistake here costs time and never safety.
func (e *elector) hastenElections() {
	for e.consensus.changed.until(e.ctx, func() bool { return e.consensus.liveLeader() == "" }) == nil {
		since, term := time.Now(), e.consensus.raft.CurrentTerm()
		for {
			changed := e.consensus.changed.wait()
			if e.consensus.liveLeader() != "" {
				break
			}
			wait := campaignTime
			if now := e.consensus.raft.CurrentTerm(); now != term {
				term = now
			} else if !e.pollForElection(since) {
				wait = backoff(since, time.Second)
			}
			if !pause(e.ctx, wait, changed) {
				return
			}
		}
	}
}

// pollForElection tells whether this node has started an election.
func (e *elector) pollForElection(leaderlessSince time.Time) bool {
	term := e.consensus.raft.CurrentTerm()
	ids := e.consensus.otherMembers()
	overdue := time.Since(leaderlessSince) > 2*electionTimeout
	timeout := pollTimeout
	if overdue {
		ids = append(ids, e.membership.gossipIDs()...)
		timeout = surveyTimeout // the others may be far away
	}
	peers := e.survey(e.ctx, ids, timeout)
	self, _ := statusCall.Call(e.ctx, e.network, e.id, struct{}{}) // its own answer cannot fail
	for _, s := range peers {
		if s.Role == RoleLeader && s.Cluster == self.Cluster && overdue {
			e.membership.checkMembership(s.ID)
		}
	}
	if e.stopping.Load() || !shouldCampaign(self, peers, e.consensus.servers()) || e.consensus.raft.CurrentTerm() != term {
		return false
	}
	e.campaignedAt.Store(int64(e.uptime()))
	return e.consensus.transport.Campaign() == nil
}

// shouldCampaign picks the one follower with the newest log, if that can win.
func shouldCampaign(self status, peers map[string]status, servers []raft.Server) bool {
	if self.Role != RoleFollower || self.Leader != "" {
		return false
	}
	voters, votes := 0, 1
	for _, server := range servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		voters++
		s, answered := peers[string(server.ID)]
		if !answered || s.Role == "" {
			continue
		}
		order := self.logEnd().compare(s.logEnd())
		better := s.Role == RoleFollower && cmp.Or(order, cmp.Compare(s.ID, self.ID)) < 0
		if s.Leader != "" || s.Campaigning || better {
			return false
		}
		if order >= 0 {
			votes++
		}
	}
	return 2*votes > voters
}
