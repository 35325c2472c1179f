package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/command"
)

var errDrained = fmt.Errorf("%w: it is drained for maintenance", errOutOfService{})

// errOutOfService is command.ErrUnavailable, for a node that is in touch.
type errOutOfService struct{}

func (errOutOfService) Error() string        { return "this node is out of service" }
func (errOutOfService) Is(target error) bool { return target == command.ErrUnavailable }

// SetDrained closes a member's clients and keeps it from serving and leading, or
// undoes that. It goes on voting. A restart undoes it too.
func (n *Node) SetDrained(ctx context.Context, name string, drained bool) error {
	id, err := n.memberID(ctx, name)
	if err == nil {
		_, err = n.proposer.askLeader(ctx, drainCall, order{Member: id, Drained: drained})
	}
	return err
}

// drain takes it that the member will be stopped, and that those already drained will too.
func (l *leadership) drain(ctx context.Context, o order) (verdict, error) {
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	name, staying := l.consensus.memberName(o.Member), map[string]condition{}
	if o.Drained {
		staying = l.membersInService(ctx)
		delete(staying, o.Member)
	}
	s, _ := l.consensus.server(o.Member)
	switch voters, fitVoters := countVoters(l.consensus.servers(), staying); {
	case ctx.Err() != nil:
		return verdict{}, ctx.Err()
	case o.Drained && s.Suffrage == raft.Voter && fitVoters < majority(voters):
		return refuse("without %q, %d of %d voters would be in service, which is no majority", name, fitVoters, voters)
	case o.Member == l.id && o.Drained:
		return verdict{}, l.yieldTo(ctx, l.successor(l.consensus.servers(), staying))
	}
	calling, cancel := context.WithTimeout(ctx, fitnessTimeout)
	defer cancel()
	if _, err := setDrainedCall.Call(calling, l.network, o.Member, o.Drained); err != nil && ctx.Err() == nil {
		return refuse("%q does not answer: %v", name, err)
	}
	return verdict{}, ctx.Err()
}

// setDrained ends the epoch. The next one, which has no sessions, returns what the clients held.
func (n *Node) setDrained(ctx context.Context, drained bool) (struct{}, error) {
	if n.drained.Swap(drained) == drained {
		return struct{}{}, nil
	}
	if !drained {
		n.log.Info("back in service")
		return struct{}{}, nil
	}
	n.replica.endEpoch(errDrained)
	ctx, cancel := context.WithTimeout(ctx, fitnessTimeout/2)
	defer cancel()
	_ = n.consensus.changed.until(ctx, func() bool { return n.replica.epoch.Load() != nil }) // it is drained even if that comes later
	return struct{}{}, nil
}

// yieldIfDrained passes on the lead, which a drained node may still win in an election.
func (l *leadership) yieldIfDrained() {
	if !l.drained.Load() {
		return
	}
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	fit := l.fitMembers(l.ctx)
	if successor := l.successor(l.consensus.servers(), fit); successor != "" && !fit[successor].Drained {
		_ = l.yieldTo(l.ctx, successor) // the next round tries again
	}
}
