package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// errInvitedBack makes Start begin again, as an empty node. One that hears it later exits with it.
var errInvitedBack = errors.New("this node was removed, and the cluster has room for it again: at its next start it joins as a new member")

// Resize sets the number of members, and removes those beyond it, the last by
// name first. Until the next Remove, new nodes join only while there is room,
// and a removed node that starts while there is room empties its folder and joins.
func (n *Node) Resize(ctx context.Context, size int) (removed []string, err error) {
	if size < 1 || size > maxMembers || size%2 == 0 {
		return nil, fmt.Errorf("%w: the size must be an odd number from 1 to %d, not %d", ErrRefused, maxMembers, size)
	}
	if err := n.CatchUp(ctx); err != nil {
		return nil, err
	}
	v, err := n.proposer.askLeader(ctx, resizeCall, order{Size: size})
	if err != nil {
		return nil, err
	}
	surplus := v.Members
	if i := slices.Index(surplus, n.id); i >= 0 {
		surplus = append(slices.Delete(surplus, i, i+1), n.id) // it must see the others out
	}
	for _, id := range surplus {
		name := n.consensus.memberName(id)
		if err := n.removeMember(ctx, order{Member: id, Resizing: true}); err != nil {
			return removed, err
		}
		removed = append(removed, name)
	}
	return removed, nil
}

// resize records the size, and lists the members to remove. Those that are down
// come first, so that no step has a thinner majority than the last.
func (l *leadership) resize(ctx context.Context, o order) (verdict, error) {
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	servers := byName(l.consensus.servers())
	if len(servers) <= o.Size {
		return verdict{}, l.setSize(o.Size)
	}
	fit := l.membersInService(ctx)
	if ctx.Err() != nil {
		return verdict{}, ctx.Err()
	}
	if _, fitVoters := countVoters(servers[:o.Size], fit); fitVoters < majority(o.Size) {
		return refuse("of the %d members that would stay, %d are in service, which is no majority", o.Size, fitVoters)
	}
	var down, up []string
	for _, s := range slices.Backward(servers[o.Size:]) {
		if _, ok := fit[string(s.ID)]; ok {
			up = append(up, string(s.ID))
		} else {
			down = append(down, string(s.ID))
		}
	}
	return verdict{Members: append(down, up...)}, l.setSize(o.Size)
}

func (l *leadership) setSize(size int) error {
	if l.replica.clusterInfo().Size == size {
		return nil
	}
	return l.commit(command.ClusterEntry(&command.Resize{Size: size}))
}

// invitesBack tells whether Resize has left room for a removed node of that name.
func (l *leadership) invitesBack(name string) bool {
	_, taken := l.consensus.serverNamed(name)
	return !taken && len(l.consensus.servers()) < l.replica.clusterInfo().Size
}
