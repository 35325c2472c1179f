package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// Remove takes a member out of the cluster for good, and stops it if it is running.
func (n *Node) Remove(ctx context.Context, name string) error {
	id, err := n.memberID(ctx, name)
	if err != nil {
		return err
	}
	return n.removeMember(ctx, order{Member: id})
}

// removeMember dismisses the member only once it has the answer, for that may be this node.
func (n *Node) removeMember(ctx context.Context, o order) error {
	if _, err := n.proposer.askLeader(ctx, removeCall, o); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	_, _ = dismissCall.Call(ctx, n.network, o.Member, struct{}{}) // one that misses this asks when it finds no leader
	return nil
}

func (n *Node) dismiss(context.Context, struct{}) (struct{}, error) {
	n.fail(n.folder.removed())
	return struct{}{}, nil
}

func (f *folder) removed() error {
	return fmt.Errorf("this node has been removed from its cluster: empty the data folder %s to join again", f.dir)
}

func (l *leadership) remove(ctx context.Context, o order) (verdict, error) {
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	leaving, listed := l.consensus.server(o.Member)
	if !listed {
		return verdict{}, await(ctx, l.consensus.raft.Barrier(0)) // an earlier try may not have committed yet
	}
	if leaving.Suffrage == raft.Voter {
		fit := l.membersInService(ctx)
		staying := slices.DeleteFunc(byName(l.consensus.servers()), func(s raft.Server) bool { return s.ID == leaving.ID })
		switch voters, fitVoters := countVoters(staying, fit); {
		case ctx.Err() != nil:
			return verdict{}, ctx.Err()
		case voters == 0:
			return refuse("%q is the only voter, and the cluster's data would go with it", leaving.Address)
		case fitVoters < majority(voters):
			return refuse("without %q, %d of %d voters would be in service, which is no majority: "+
				"first bring back or remove those that are not", leaving.Address, fitVoters, voters)
		case o.Member == l.id:
			return verdict{}, l.yieldTo(ctx, l.successor(staying, fit))
		}
	}
	// A vacancy in a sized cluster would invite the member straight back.
	if !o.Resizing {
		if err := l.setSize(0); err != nil {
			return verdict{}, err
		}
	}
	l.log.Info("removing a member", "member", string(leaving.Address), "id", o.Member)
	return verdict{}, await(ctx, l.consensus.raft.RemoveServer(leaving.ID, 0, 0))
}
