package cluster

import (
	"cmp"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// campaignTime is how long an election under way is left in peace.
	campaignTime = 300 * time.Millisecond

	pollTimeout = 250 * time.Millisecond
)

// liveLeader is raft's leader, unless that is known to have died or stepped down.
func (n *Node) liveLeader() string {
	current := n.reign()
	if lost := n.lostLeader.Load(); lost != nil && *lost == current {
		return ""
	}
	return current.leader
}

// hastenElections spares the wait for raft's timeout whenever a majority agrees
// that there is no leader: at start, and when the leader's process has died.
// Raft's votes still decide, so a mistake here costs time and never safety.
func (n *Node) hastenElections() {
	for n.changed.until(n.ctx, func() bool { return n.liveLeader() == "" }) == nil {
		since, term := time.Now(), n.raft.CurrentTerm()
		for {
			changed := n.changed.wait()
			if n.liveLeader() != "" {
				break
			}
			wait := campaignTime
			if now := n.raft.CurrentTerm(); now != term {
				term = now
			} else if !n.pollForElection(since) {
				wait = backoff(since, time.Second)
			}
			if !pause(n.ctx, wait, changed) {
				return
			}
		}
	}
}

// pollForElection tells whether this node has started an election.
func (n *Node) pollForElection(leaderlessSince time.Time) bool {
	term := n.raft.CurrentTerm()
	ids := n.otherMembers()
	overdue := time.Since(leaderlessSince) > 2*electionTimeout
	if overdue {
		ids = append(ids, n.gossipIDs()...)
	}
	peers := n.survey(n.ctx, ids, pollTimeout)
	self := n.status()
	for _, s := range peers {
		if s.Role == RoleLeader && s.Cluster == self.Cluster && overdue {
			n.checkMembership(s.ID)
		}
	}
	if n.stopping.Load() || !shouldCampaign(self, peers, n.servers()) || n.raft.CurrentTerm() != term {
		return false
	}
	n.campaignedAt.Store(int64(n.uptime()))
	return n.transport.Campaign() == nil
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
		order := cmp.Or(cmp.Compare(self.LastTerm, s.LastTerm), cmp.Compare(self.LastIndex, s.LastIndex))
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
