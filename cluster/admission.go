package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"
)

// admit adds an empty node as a non-voter. It takes the place of a member of
// the same name that is down, under a new id: that member's votes are not its own.
func (l *leadership) admit(ctx context.Context, r joinRequest) (joinAnswer, error) {
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	if err := l.verify(ctx); err != nil {
		return joinAnswer{}, err
	}
	info := l.replica.clusterInfo()
	if r.MachineVersion < info.MachineVersion {
		return joinAnswer{Refusal: tooOld("the cluster", info.MachineVersion, r.MachineVersion).Error()}, nil
	}
	admitted := joinAnswer{Cluster: l.folder.identity().Cluster}
	if _, listed := l.consensus.server(r.ID); listed {
		return admitted, nil
	}
	if r.Returning {
		// The node may empty its folder on this answer, so its removal must have committed.
		if err := await(ctx, l.consensus.raft.Barrier(0)); err != nil {
			return joinAnswer{}, err
		}
		return joinAnswer{Removed: true, InvitedBack: l.invitesBack(r.Name)}, nil
	}
	if old, ok := l.consensus.serverNamed(r.Name); ok {
		id := string(old.ID)
		if id == l.id || len(l.survey(ctx, []string{id}, surveyTimeout)) > 0 {
			return joinAnswer{Refusal: nameTaken(r.Name).Error()}, nil
		}
		if l.consensus.transport.Progress(old.ID).Answering {
			return joinAnswer{}, fmt.Errorf("the member named %q may still be running", r.Name)
		}
		l.log.Warn("replacing a member that has lost its data", "member", r.Name, "old_id", id, "id", r.ID)
		if err := await(ctx, l.consensus.raft.RemoveServer(old.ID, 0, 0)); err != nil {
			return joinAnswer{}, err
		}
	}
	if len(l.consensus.servers()) >= maxMembers {
		return joinAnswer{Refusal: fmt.Sprintf("the cluster has reached its limit of %d members", maxMembers)}, nil
	}
	if info.Size != 0 && len(l.consensus.servers()) >= info.Size {
		return joinAnswer{}, fmt.Errorf("the cluster has the %d members that it was sized for: make room with 'warren cluster resize'", info.Size)
	}
	l.log.Info("adding a member", "member", r.Name, "id", r.ID)
	return admitted, await(ctx, l.consensus.raft.AddNonvoter(raft.ServerID(r.ID), raft.ServerAddress(r.Name), 0, 0))
}

// updateMember promotes a non-voter that has caught up, and follows a change of name.
func (l *leadership) updateMember(id string, c contact) {
	if !l.changingMembers.TryLock() {
		return
	}
	defer l.changingMembers.Unlock()
	s, listed := l.consensus.server(id)
	if !listed || !c.caughtUp {
		return
	}
	name := s.Address
	if _, taken := l.consensus.serverNamed(c.name); !taken {
		name = raft.ServerAddress(c.name)
	}
	if s.Suffrage == raft.Voter && name == s.Address {
		return
	}
	if err := await(l.ctx, l.consensus.raft.AddVoter(s.ID, name, 0, electionTimeout)); err == nil {
		l.log.Info("member votes", "member", string(name), "id", id)
	}
}
