package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// discardMarker is a file that makes the emptying of a data folder one step.
const discardMarker = "discarded"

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
	v, err := n.askLeader(ctx, resizeOperation, order{Size: size})
	if err != nil {
		return nil, err
	}
	surplus := v.Members
	if i := slices.Index(surplus, n.id); i >= 0 {
		surplus = append(slices.Delete(surplus, i, i+1), n.id) // it must see the others out
	}
	for _, id := range surplus {
		name := n.memberName(id)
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
	l.membership.Lock()
	defer l.membership.Unlock()
	servers := byName(l.node.servers())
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
	if l.node.clusterInfo().Size == size {
		return nil
	}
	return l.commit(command.ClusterEntry(&command.Resize{Size: size}))
}

// invitesBack tells whether Resize has left room for a removed node of that name.
func (l *leadership) invitesBack(name string) bool {
	_, taken := l.node.serverNamed(name)
	return !taken && len(l.node.servers()) < l.node.clusterInfo().Size
}

// vetMembership asks a leader, if one is at hand, whether this member may start.
func (n *Node) vetMembership() error {
	cluster := n.folder.identity().Cluster
	if cluster == "" {
		return nil
	}
	for _, s := range n.survey(n.ctx, n.gossipIDs(), 2*pollTimeout) {
		if s.Role != RoleLeader || s.Cluster != cluster {
			continue
		}
		return n.heed(n.askWhetherMember(s.ID))
	}
	return nil
}

func (f *folder) markDiscarded() error {
	if err := os.WriteFile(filepath.Join(f.dir, discardMarker), nil, 0o600); err != nil {
		return err
	}
	return f.lock.Sync()
}

// finishDiscarding empties a locked folder that is marked for it.
func (f *folder) finishDiscarding() error {
	marker := filepath.Join(f.dir, discardMarker)
	if _, err := os.Stat(marker); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	for _, path := range []string{f.votesPath(), f.logDir(), marker} {
		if err := errors.Join(os.RemoveAll(path), f.lock.Sync()); err != nil {
			return fmt.Errorf("empty the data folder: %w", err)
		}
	}
	return nil
}
