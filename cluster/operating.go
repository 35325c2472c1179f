package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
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

// operation is what a leader does for an order.
type operation struct {
	call peer.Method[order, verdict]
	run  func(*leadership, context.Context, order) (verdict, error)
}

var (
	markOperation     = operation{"mark", (*leadership).markForHashing}
	removeOperation   = operation{"remove", (*leadership).remove}
	resizeOperation   = operation{"resize", (*leadership).resize}
	transferOperation = operation{"transfer", (*leadership).transfer}
	drainOperation    = operation{"drain", (*leadership).drain}
)

func (n *Node) answerOperators(set peer.Methods) {
	for _, o := range []operation{markOperation, removeOperation, resizeOperation, transferOperation, drainOperation} {
		o.call.Answer(set, onLeader(n, o.run))
	}
	hashCall.Answer(set, n.hashAt)
	conditionCall.Answer(set, n.condition)
	dismissCall.Answer(set, n.dismiss)
	setDrainedCall.Answer(set, n.setDrained)
}

// askLeader has an order carried out by whichever node leads, through any change of leader.
func (n *Node) askLeader(ctx context.Context, op operation, o order) (v verdict, err error) {
	for failing := time.Now(); ; {
		if !n.inTouch() || n.ctx.Err() != nil {
			return v, command.ErrUnavailable
		}
		switch u := n.uplink.Load(); {
		case u == nil:
			err = errNotLeader
		case u.local != nil:
			v, err = onLeader(n, op.run)(ctx, o)
		default:
			v, err = op.call.Call(ctx, n.network, u.leader, o)
		}
		if err == nil && v.Refusal != "" {
			return v, fmt.Errorf("%w: %s", ErrRefused, v.Refusal)
		}
		if err == nil {
			return v, nil
		}
		if !pause(ctx, backoff(failing, 100*time.Millisecond), nil) {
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
	s, listed := n.serverNamed(name)
	if !listed {
		return "", fmt.Errorf("%w: %q", ErrNoSuchMember, name)
	}
	return string(s.ID), nil
}

func (n *Node) memberName(id string) string {
	if id == n.id {
		return n.config.NodeName
	}
	s, _ := n.server(id)
	return string(s.Address)
}

// askAll puts a question to all members at once, and returns the answers by id. own answers for this node.
func askAll[Request, Response any](ctx context.Context, n *Node, call peer.Method[Request, Response],
	own func(context.Context, Request) (Response, error), r Request,
) map[string]Response {
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[string]Response{}
	for _, id := range append(n.otherMembers(), n.id) {
		asking.Go(func() {
			var answer Response
			var err error
			if id == n.id {
				answer, err = own(ctx, r)
			} else {
				answer, err = call.Call(ctx, n.network, id, r)
			}
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

// fitMembers returns, by id, the members that are running and have caught up.
// It waits a little for those that answer but are not there yet, as after an election.
func (l *leadership) fitMembers(ctx context.Context) map[string]condition {
	n := l.node
	for start := time.Now(); ; {
		answers := n.conditions(ctx, fitnessTimeout)
		answered := len(answers)
		for id, c := range answers {
			if !c.CaughtUp || id != n.id && !n.transport.Progress(raft.ServerID(id)).Answering {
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

// countVoters counts the voters among servers, and those of them that are in fit.
func countVoters[Answer any](servers []raft.Server, fit map[string]Answer) (voters, fitVoters int) {
	for _, s := range servers {
		if s.Suffrage == raft.Voter {
			voters++
			if _, ok := fit[string(s.ID)]; ok {
				fitVoters++
			}
		}
	}
	return voters, fitVoters
}

func majority(voters int) int { return voters/2 + 1 }

func (n *Node) clusterInfo() (info command.ClusterInfo) {
	n.Query(func(v command.View) { info = v.Cluster() })
	return info
}
