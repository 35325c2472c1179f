package node

import (
	"context"
	"errors"
	"net/netip"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api"
)

// operator gives the HTTP API the cluster's operations in the API's own terms.
type operator struct {
	*cluster.Node
	replicaAuth *auth.Authenticator
}

func (n *node) newOperator() operator {
	return operator{n.cluster, auth.New(replicaOnly{n.cluster}, n.sources.addTo(authOptions(n.settings)))}
}

// replicaOnly reads this node's state as it stands.
type replicaOnly struct{ command.Querier }

func (replicaOnly) CatchUp(context.Context) error { return nil }

func (o operator) LoginFromReplica(ctx context.Context, user, password string, peer netip.Addr) (auth.Identity, error) {
	return o.replicaAuth.Identify(ctx, user, password, peer)
}

func (o operator) Status(ctx context.Context) (api.ClusterStatus, error) {
	h, err := o.Health(ctx)
	status := api.ClusterStatus{
		ID: h.ID, Name: h.Name, MachineVersion: h.MachineVersion, Size: h.Size, Leader: h.Leader,
		Quorum: h.Leader != "", FailuresTolerated: max(h.SpareVoters, 0),
		Members: apiMembers(h.Members), Upgrade: api.Upgrade(h.Upgrade),
	}
	status.Upgrade.HeldBackBy = append([]string{}, h.Upgrade.HeldBackBy...) // a list in JSON, never null
	return status, err
}

func (o operator) Members(ctx context.Context) ([]api.Member, error) {
	members, err := o.Node.Members(ctx)
	return apiMembers(members), err
}

func apiMembers(members []cluster.Member) (described []api.Member) {
	for _, m := range members {
		described = append(described, api.Member{
			Name: m.Name, ID: string(m.ID), Role: m.Role, Leader: m.Role == cluster.RoleLeader,
			Voter: m.Voter, Running: m.Running, CaughtUp: m.CaughtUp, Drained: m.Drained,
			Version: m.Version, MachineVersion: m.MachineVersion, StartedAt: m.StartedAt,
			AppliedIndex: m.AppliedIndex, LagEntries: m.LagEntries, DiskBytes: m.DiskBytes,
			Alarms: append([]command.Resource{}, m.Alarms...), Resources: api.Resources(m.Resources),
		})
	}
	return described
}

func (o operator) Remove(ctx context.Context, name string) error {
	return forAPI(o.Node.Remove(ctx, name))
}

func (o operator) Resize(ctx context.Context, size int) ([]string, error) {
	removed, err := o.Node.Resize(ctx, size)
	return removed, forAPI(err)
}

func (o operator) TransferLeadership(ctx context.Context, name string) (string, error) {
	leader, err := o.Node.TransferLeadership(ctx, name)
	return leader, forAPI(err)
}

func (o operator) SetDrained(ctx context.Context, name string, drained bool) error {
	return forAPI(o.Node.SetDrained(ctx, name, drained))
}

// markedError keeps an error's text, and also counts as mark.
type markedError struct {
	error
	mark error
}

func (e markedError) Is(target error) bool { return target == e.mark }

func forAPI(err error) error {
	switch {
	case errors.Is(err, cluster.ErrRefused):
		return markedError{err, api.ErrUnsafe}
	case errors.Is(err, cluster.ErrNoSuchMember):
		return markedError{err, api.ErrNoSuchMember}
	default:
		return err
	}
}
