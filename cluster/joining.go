package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/command"
)

type joinRequest struct {
	ID, Name       string
	MachineVersion uint32

	// Returning asks only whether a node that has been admitted is still a member.
	Returning bool
}

type joinAnswer struct {
	Cluster string
	Refusal string // final, unlike an error

	// For a returning node. One that is invited back may empty its folder and join anew.
	Removed, InvitedBack bool
}

func (n *Node) joinRequest() joinRequest {
	return joinRequest{ID: n.id, Name: n.config.NodeName, MachineVersion: command.MachineVersion, Returning: n.folder.identity().Cluster != ""}
}

// join asks the leader of the cluster that the peers have to add this node.
func (n *Node) join(peers map[string]status) error {
	var cluster, leader string
	for _, s := range peers {
		if s.Cluster != "" && cluster != "" && s.Cluster != cluster {
			return errors.New("the --join addresses lead to more than one cluster")
		}
		if s.Cluster != "" {
			cluster = s.Cluster
		}
		if s.Role == RoleLeader {
			leader = s.ID
		}
	}
	if leader == "" {
		n.waitFor(slog.LevelInfo, "the cluster to join has no leader")
		return nil
	}
	// This node must not found another cluster while the leader adds it to this one.
	if !n.renounceFounding() {
		return nil
	}
	answer, err := joinCall.Call(n.ctx, n.network, leader, n.joinRequest())
	switch {
	case err != nil:
		n.waitFor(slog.LevelInfo, "the leader has not added this node: %v", err)
		return nil
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	}
	n.log.Info("joining a cluster", "cluster", answer.Cluster)
	return n.folder.update(func(i *identity) { i.Cluster = answer.Cluster })
}

// checkMembership stops a node that was removed while it was away: no leader would ever call it.
func (n *Node) checkMembership(leader string) {
	if err := n.heed(n.askWhetherMember(leader)); err != nil {
		n.fail(err)
	}
}

// askWhetherMember takes silence for consent.
func (n *Node) askWhetherMember(leader string) joinAnswer {
	ctx, cancel := context.WithTimeout(n.ctx, surveyTimeout)
	defer cancel()
	answer, _ := joinCall.Call(ctx, n.network, leader, n.joinRequest())
	return answer
}

// heed returns the reason, if the answer has one, why this node must not go on.
func (n *Node) heed(answer joinAnswer) error {
	switch {
	case answer.InvitedBack && len(n.config.Join) > 0: // with none, an empty node would found a cluster
		n.log.Warn("emptying the data folder to join as a new member")
		return errors.Join(n.folder.markDiscarded(), errInvitedBack)
	case answer.Removed:
		return n.folder.removed()
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	}
	return nil
}

// admit adds an empty node as a non-voter. It takes the place of a member of
// the same name that is down, under a new id: that member's votes are not its own.
func (l *leadership) admit(ctx context.Context, r joinRequest) (joinAnswer, error) {
	n := l.node
	l.membership.Lock()
	defer l.membership.Unlock()
	if err := l.verify(ctx); err != nil {
		return joinAnswer{}, err
	}
	info := n.clusterInfo()
	if r.MachineVersion < info.MachineVersion {
		return joinAnswer{Refusal: tooOld("the cluster", info.MachineVersion, r.MachineVersion).Error()}, nil
	}
	admitted := joinAnswer{Cluster: n.folder.identity().Cluster}
	if _, listed := n.server(r.ID); listed {
		return admitted, nil
	}
	if r.Returning {
		// The node may empty its folder on this answer, so its removal must have committed.
		if err := await(ctx, n.raft.Barrier(0)); err != nil {
			return joinAnswer{}, err
		}
		return joinAnswer{Removed: true, InvitedBack: l.invitesBack(r.Name)}, nil
	}
	if old, ok := n.serverNamed(r.Name); ok {
		id := string(old.ID)
		if id == n.id || len(n.survey(ctx, []string{id}, surveyTimeout)) > 0 {
			return joinAnswer{Refusal: nameTaken(r.Name).Error()}, nil
		}
		if n.transport.Progress(old.ID).Answering {
			return joinAnswer{}, fmt.Errorf("the member named %q may still be running", r.Name)
		}
		n.log.Warn("replacing a member that has lost its data", "member", r.Name, "old_id", id, "id", r.ID)
		if err := await(ctx, n.raft.RemoveServer(old.ID, 0, 0)); err != nil {
			return joinAnswer{}, err
		}
	}
	if len(n.servers()) >= maxMembers {
		return joinAnswer{Refusal: fmt.Sprintf("the cluster has reached its limit of %d members", maxMembers)}, nil
	}
	if info.Size != 0 && len(n.servers()) >= info.Size {
		return joinAnswer{}, fmt.Errorf("the cluster has the %d members that it was sized for: make room with 'warren cluster resize'", info.Size)
	}
	n.log.Info("adding a member", "member", r.Name, "id", r.ID)
	return admitted, await(ctx, n.raft.AddNonvoter(raft.ServerID(r.ID), raft.ServerAddress(r.Name), 0, 0))
}

// updateMember promotes a non-voter that has caught up, and follows a change of name.
func (l *leadership) updateMember(id string, c contact) {
	n := l.node
	if !l.membership.TryLock() {
		return
	}
	defer l.membership.Unlock()
	s, listed := n.server(id)
	if !listed || !c.caughtUp {
		return
	}
	name := s.Address
	if _, taken := n.serverNamed(c.name); !taken {
		name = raft.ServerAddress(c.name)
	}
	if s.Suffrage == raft.Voter && name == s.Address {
		return
	}
	if err := await(l.ctx, n.raft.AddVoter(s.ID, name, 0, electionTimeout)); err == nil {
		n.log.Info("member votes", "member", string(name), "id", id)
	}
}
