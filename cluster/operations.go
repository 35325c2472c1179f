package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/command"
)

// fitnessTimeout is how long a member gets to show that an operation can rely on it.
const fitnessTimeout = 3 * time.Second

var (
	// ErrRefused marks an operation that would cost the quorum or data, and was not done.
	ErrRefused = errors.New("refused")
	// ErrNoSuchMember marks a name that no member has.
	ErrNoSuchMember = errors.New("no such member")
)

// order is an operator's request to the leader. Each is harmless when repeated.
type order struct {
	Member string // an id

	Size     int
	Resizing bool // the removal is a step towards the size, which therefore stays
	Drained  bool
	From     string // the id of the leader that is to be replaced
}

// verdict is the leader's answer. An error in its place means to ask again.
type verdict struct {
	Refusal string
	Index   uint64
	Members []string // ids
}

func refuse(format string, args ...any) (verdict, error) {
	return verdict{Refusal: fmt.Sprintf(format, args...)}, nil
}

// askLeader has an order carried out by whichever node leads, through any change of leader.
func (p *proposer) askLeader(ctx context.Context, call peer.Method[order, verdict], o order) (v verdict, err error) {
	for failing := time.Now(); ; {
		if !p.inTouch() || p.ctx.Err() != nil {
			return v, command.ErrUnavailable
		}
		err = errNotLeader
		if u := p.leaderConn.Load(); u != nil {
			v, err = call.Call(ctx, p.network, u.leader, o)
		}
		switch {
		case err == nil && v.Refusal != "":
			return v, fmt.Errorf("%w: %s", ErrRefused, v.Refusal)
		case err == nil:
			return v, nil
		case !pause(ctx, backoff(failing, 100*time.Millisecond), nil):
			return v, fmt.Errorf("the leader did not finish in time (%s): %w", err.Error(), ctx.Err())
		}
	}
}

// memberID looks a name up in a configuration that is current.
func (n *Node) memberID(ctx context.Context, name string) (string, error) {
	if err := n.CatchUp(ctx); err != nil {
		return "", err
	}
	if name == n.config.NodeName {
		return n.id, nil
	}
	s, listed := n.consensus.serverNamed(name)
	if !listed {
		return "", fmt.Errorf("%w: %q", ErrNoSuchMember, name)
	}
	return string(s.ID), nil
}

// fitMembers returns, by id, the members that are running and have caught up.
// It waits a little for those that answer but are not there yet, as after an election.
func (l *leadership) fitMembers(ctx context.Context) map[string]condition {
	for start := time.Now(); ; {
		answers := l.consensus.conditions(ctx, fitnessTimeout)
		answered := len(answers)
		for id, c := range answers {
			if !c.CaughtUp || id != l.id && !l.consensus.transport.Progress(raft.ServerID(id)).Answering {
				delete(answers, id)
			}
		}
		if len(answers) == answered || time.Since(start) > fitnessTimeout || !pause(ctx, 50*time.Millisecond, nil) {
			return answers
		}
	}
}

// membersInService leaves out the drained ones too, since they may be stopped at any time.
func (l *leadership) membersInService(ctx context.Context) map[string]condition {
	fit := l.fitMembers(ctx)
	maps.DeleteFunc(fit, func(_ string, c condition) bool { return c.Drained })
	return fit
}
