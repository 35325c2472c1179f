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
	} else {
		err = n.CatchUp(ctx)
		o.From = n.consensus.currentLeader().leader
	}
	if err != nil {
		return "", err
	}
	v, err := n.proposer.askLeader(ctx, transferCall, o)
	if err != nil {
		return "", err
	}
	return n.consensus.memberName(v.Members[0]), nil
}

// transfer succeeds only on the leader that is wanted. Another yields, and the order comes again.
func (l *leadership) transfer(ctx context.Context, o order) (verdict, error) {
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	if (o.Member == l.id || o.Member == "" && o.From != l.id) && !l.drained.Load() {
		return verdict{Members: []string{l.id}}, l.verify(ctx)
	}
	fit := l.fitMembers(ctx)
	if ctx.Err() != nil {
		return verdict{}, ctx.Err()
	}
	if o.Member == "" {
		successor := l.successor(l.consensus.servers(), fit)
		if successor == "" || fit[successor].Drained {
			return refuse("no other voter is running, caught up and in service")
		}
		return verdict{}, l.yieldTo(ctx, successor)
	}
	s, _ := l.consensus.server(o.Member)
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

// successor picks another fit voter, if possible one that is not drained. It is empty if there is none.
func (l *leadership) successor(among []raft.Server, fit map[string]condition) (id string) {
	for _, s := range byName(among) {
		c, isFit := fit[string(s.ID)]
		if !isFit || s.Suffrage != raft.Voter || c.ID == l.id {
			continue
		}
		if !c.Drained {
			return c.ID
		}
		id = c.ID
	}
	return id
}

// yieldTo holds new entries back until the successor has the whole log, and makes it stand for
// election. It always returns an error: errNotLeader if it worked.
func (l *leadership) yieldTo(ctx context.Context, successor string) error {
	ctx, cancel := context.WithTimeout(ctx, yieldTimeout)
	defer cancel()
	l.proposing.Lock()
	l.resigned.Store(true)
	l.proposing.Unlock()
	defer l.resigned.Store(false) // nodes send again what was dropped meanwhile
	if err := await(ctx, l.consensus.raft.Barrier(0)); err != nil {
		return err
	}
	for l.consensus.transport.Progress(raft.ServerID(successor)).Match < l.consensus.raft.LastIndex() {
		if !pause(ctx, time.Millisecond, nil) {
			return errors.New("the next leader did not catch up")
		}
	}
	l.log.Info("handing over the lead", "to", l.consensus.memberName(successor))
	if err := l.consensus.transport.TimeoutNow(raft.ServerID(successor), "", nil, nil); err != nil {
		return err
	}
	_ = l.consensus.changed.until(ctx, func() bool { return !l.current() })
	return errNotLeader
}

func (l *leadership) majorityAnswers() bool {
	voters, answering := 0, 0
	for _, s := range l.consensus.servers() {
		if s.Suffrage == raft.Voter {
			voters++
			if string(s.ID) == l.id || l.consensus.transport.Progress(s.ID).Answering {
				answering++
			}
		}
	}
	return 2*answering > voters
}

// handOver stops proposing and makes a follower with the whole log stand for
// election. Raft's own transfer can leave a leader refusing entries for good.
func (l *leadership) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for l.current() && l.majorityAnswers() {
		l.resigned.Store(true)
		successor, anyAnswers := l.followerWithWholeLog()
		if !anyAnswers {
			return
		}
		if successor != "" && l.consensus.transport.TimeoutNow(successor, "", nil, nil) == nil {
			// This node's vote may be needed.
			voting, cancel := context.WithTimeout(ctx, reconnectTimeout)
			_ = l.consensus.changed.until(voting, func() bool { leader := l.consensus.currentLeader().leader; return leader != "" && leader != l.id })
			cancel()
		}
		if !pause(ctx, time.Millisecond, nil) {
			return
		}
	}
}

func (l *leadership) followerWithWholeLog() (id raft.ServerID, anyAnswers bool) {
	for _, s := range l.consensus.servers() {
		p := l.consensus.transport.Progress(s.ID)
		if s.Suffrage != raft.Voter || !p.Answering {
			continue
		}
		anyAnswers = true
		if p.Match == l.consensus.raft.LastIndex() {
			return s.ID, true
		}
	}
	return "", anyAnswers
}
