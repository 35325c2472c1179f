package cluster

import (
	"context"
	"errors"
	"log/slog"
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

func (m *membership) joinRequest() joinRequest {
	return joinRequest{ID: m.id, Name: m.config.NodeName, MachineVersion: m.config.Host.MachineVersion, Returning: m.folder.identity().Cluster != ""}
}

// join asks the leader of the cluster that the peers have to add this node.
func (m *membership) join(peers map[string]status) error {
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
		m.waitFor(slog.LevelInfo, "the cluster to join has no leader")
		return nil
	}
	// This node must not found another cluster while the leader adds it to this one.
	if !m.renounceFounding() {
		return nil
	}
	answer, err := joinCall.Call(m.ctx, m.network, leader, m.joinRequest())
	switch {
	case err != nil:
		m.waitFor(slog.LevelInfo, "the leader has not added this node: %v", err)
		return nil
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	}
	m.log.Info("joining a cluster", "cluster", answer.Cluster)
	return m.folder.update(func(i *identity) { i.Cluster = answer.Cluster })
}

// checkMembership stops a node that was removed while it was away: no leader would ever call it.
func (m *membership) checkMembership(leader string) {
	if err := m.reasonToStop(m.askWhetherMember(leader)); err != nil {
		m.fail(err)
	}
}

// askWhetherMember takes silence for consent.
func (m *membership) askWhetherMember(leader string) joinAnswer {
	ctx, cancel := context.WithTimeout(m.ctx, surveyTimeout)
	defer cancel()
	answer, _ := joinCall.Call(ctx, m.network, leader, m.joinRequest())
	return answer
}

// reasonToStop returns the reason, if the answer has one, why this node must not go on.
func (m *membership) reasonToStop(answer joinAnswer) error {
	switch {
	case answer.InvitedBack && len(m.config.Join) > 0: // with none, an empty node would found a cluster
		m.log.Warn("emptying the data folder to join as a new member")
		return errors.Join(m.folder.markDiscarded(), errInvitedBack)
	case answer.Removed:
		return m.folder.removed()
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	}
	return nil
}

// checkMembershipAtStart asks a leader, if one is at hand, whether this member may start.
func (m *membership) checkMembershipAtStart() error {
	cluster := m.folder.identity().Cluster
	if cluster == "" {
		return nil
	}
	for _, s := range m.survey(m.ctx, m.gossipIDs(), 2*pollTimeout) {
		if s.Role != RoleLeader || s.Cluster != cluster {
			continue
		}
		return m.reasonToStop(m.askWhetherMember(s.ID))
	}
	return nil
}
