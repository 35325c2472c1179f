package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// yieldTimeout bounds the pause in commits that a failed transfer causes.
const yieldTimeout = 3 * time.Second

// TransferLeadership makes the named member lead or, without a name, any other
// than the present leader. It returns the name of the new leader.
func (n *Node) TransferLeadership(ctx context.Context, name string) (leader string, err error) {
	var o order
	if name != "" {
		o.Member, err = n.memberID(ctx, name)
	} else if err = n.CatchUp(ctx); err == nil {
		o.From = n.reign().leader
	}
	if err != nil {
		return "", err
	}
	v, err := n.askLeader(ctx, transferOperation, o)
	if err != nil {
		return "", err
	}
	return n.memberName(v.Members[0]), nil
}

// transfer succeeds only on the leader that is wanted. Another yields, and the order comes again.
func (l *leadership) transfer(ctx context.Context, o order) (verdict, error) {
	n := l.node
	l.membership.Lock()
	defer l.membership.Unlock()
	if (o.Member == n.id || o.Member == "" && o.From != n.id) && !n.drained.Load() {
		return verdict{Members: []string{n.id}}, l.verify(ctx)
	}
	fit := l.fitMembers(ctx)
	if ctx.Err() != nil {
		return verdict{}, ctx.Err()
	}
	if o.Member == "" {
		heir := l.heir(n.servers(), fit)
		if heir == "" || fit[heir].Drained {
			return refuse("no other voter is running, caught up and in service")
		}
		return verdict{}, l.yieldTo(ctx, heir)
	}
	s, _ := n.server(o.Member)
	switch c, isFit := fit[o.Member]; {
	case !isFit:
		return refuse("%q is down, or has not caught up", s.Address)
	case s.Suffrage != raft.Voter:
		return refuse("%q does not vote yet", s.Address)
	case c.Drained:
		return refuse("%q is drained", s.Address)
	}
	return verdict{}, l.yieldTo(ctx, o.Member)
}

// heir picks another fit voter, if possible one that is not drained. It is empty if there is none.
func (l *leadership) heir(among []raft.Server, fit map[string]condition) (id string) {
	for _, s := range byName(among) {
		c, isFit := fit[string(s.ID)]
		if !isFit || s.Suffrage != raft.Voter || c.ID == l.node.id {
			continue
		}
		if !c.Drained {
			return c.ID
		}
		id = c.ID
	}
	return id
}

// yieldTo holds new entries back until the heir has the whole log, and makes it stand for
// election. It always returns an error: errNotLeader if it worked.
func (l *leadership) yieldTo(ctx context.Context, heir string) error {
	n := l.node
	ctx, cancel := context.WithTimeout(ctx, yieldTimeout)
	defer cancel()
	l.proposing.Lock()
	l.resigned.Store(true)
	l.proposing.Unlock()
	defer l.resigned.Store(false) // nodes send again what was dropped meanwhile
	if err := await(ctx, n.raft.Barrier(0)); err != nil {
		return err
	}
	for n.transport.Progress(raft.ServerID(heir)).Match < n.raft.LastIndex() {
		if !pause(ctx, time.Millisecond, nil) {
			return errors.New("the next leader did not catch up")
		}
	}
	n.log.Info("handing over the lead", "to", n.memberName(heir))
	if err := n.transport.TimeoutNow(raft.ServerID(heir), "", nil, nil); err != nil {
		return err
	}
	_ = n.changed.until(ctx, func() bool { return !l.current() })
	return errNotLeader
}
