package cluster

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/command"
)

const (
	openTimeout = 5 * time.Second

	// resendTimeout covers a batch that was lost with no change of connection.
	resendTimeout = 2 * time.Second
)

// keepEpoch opens an epoch whenever the node has none, and sends its batches.
func (p *proposer) keepEpoch() {
	defer func() { p.replica.endEpoch(context.Cause(p.ctx)) }()
	for failing := time.Now(); p.ctx.Err() == nil; {
		u := p.awaitLeaderConn(p.ctx)
		if u == nil || p.stopping.Load() {
			<-p.ctx.Done()
			return
		}
		e := p.openEpoch(u)
		if e == nil {
			pause(p.ctx, backoff(failing, 50*time.Millisecond), u.ctx.Done())
			continue
		}
		p.log.Debug("opened an epoch", "epoch", e.id)
		p.onEpoch()
		p.sendBatches(e)
		failing = time.Now()
	}
}

// openEpoch makes one try. Each has its own token, and replaces an earlier one that came late.
func (p *proposer) openEpoch(u *leaderConn) (e *epoch) {
	if p.catchUpWith(u.ctx, u) != nil {
		return nil
	}
	open := command.OpenEpoch{Node: command.NodeID(p.id), NodeName: p.config.NodeName, Token: rand.Uint64() | 1, Limits: p.config.Limits}
	var observed *fsm.Machine
	p.replica.with(func(m *fsm.Machine) {
		latest, _ := m.Epoch(open.Node)
		observed, open.Replaces = m, latest.ID
		m.Observe(open.Node, open.Token)
	})
	p.token.Store(open.Token)
	sent := p.uptime()
	u.send(command.ClusterEntry(&open))

	ctx, cancel := context.WithTimeout(u.ctx, openTimeout)
	defer cancel()
	_ = p.replica.progress.until(ctx, func() (decided bool) {
		p.replica.with(func(m *fsm.Machine) {
			latest, _ := m.Epoch(open.Node)
			decided = latest.ID != open.Replaces
			if m == observed && latest.Open && latest.Token == open.Token {
				e = newEpoch(latest.ID)
				e.commitTimer = p.config.Timers.Commit
				p.noteCounted(max(sent, time.Duration(p.countedAt.Load())))
				p.heldEpoch.Store(true)
				p.replica.epoch.Store(e)
			}
		})
		return decided
	})
	p.consensus.changed.notify()
	return e
}

// sendBatches runs until the epoch ends. The machine ignores repeats and gaps,
// so after any doubt it simply sends again all that it has not seen applied.
func (p *proposer) sendBatches(e *epoch) {
	nextBeat := time.NewTimer(beat.Until(reportInterval))
	defer nextBeat.Stop()
	var u *leaderConn
	var sent, applied uint64
	var changed <-chan struct{}
	movedAt := time.Now()
	for reconnect := true; ; {
		if reconnect {
			changed, reconnect = p.consensus.changed.wait(), false
			if current := p.leaderConn.Load(); current != u {
				u, sent, movedAt = current, 0, time.Now()
			}
			p.syncAlarms(e, u)
		}
		if u != nil {
			sent = p.sendAfter(e, u, sent)
		}
		select {
		case <-e.work:
		case <-changed:
			reconnect = true
		case now := <-nextBeat.C:
			nextBeat.Reset(beat.Until(reportInterval))
			if latest := e.applied.Load(); latest != applied || latest >= sent {
				applied, movedAt = latest, now
			} else if now.Sub(movedAt) >= resendTimeout {
				sent, movedAt = 0, now
			}
			p.syncAlarms(e, u)
		case <-e.ended:
			return
		case <-p.ctx.Done():
			return
		}
	}
}

// sendAfter sends the batches that may follow number sent, and returns the number of the last.
func (p *proposer) sendAfter(e *epoch, u *leaderConn, sent uint64) uint64 {
	if !e.hasNext(sent) {
		return sent
	}
	take := func() (entries [][]byte) {
		for b := e.next(sent); b != nil; b = e.next(sent) {
			sent = b.sequence
			p.batches.Add(1)
			entries = append(entries, b.bytesFor(u))
		}
		return entries
	}
	if u.local != nil {
		u.local.joinRound(e.filled, take)
	} else {
		u.writeEntries(take()...)
	}
	return sent
}

// bytesFor keeps a second stamp away from bytes that raft already holds.
func (b *batch) bytesFor(u *leaderConn) []byte {
	switch {
	case u.local == nil:
		return b.entry
	case b.given:
		return bytes.Clone(b.entry)
	}
	b.given = true
	return b.entry
}

// SetAlarm raises or clears one of this node's alarms. It lasts through new epochs.
func (n *Node) SetAlarm(resource command.Resource, raised bool) {
	old, _ := n.proposer.alarms.Swap(resource, raised)
	if old != raised {
		n.consensus.changed.notify()
	}
}

// syncAlarms proposes each alarm on which the replica and this node disagree.
func (p *proposer) syncAlarms(e *epoch, u *leaderConn) {
	if u == nil {
		return
	}
	var replicated []command.Alarm
	p.replica.query(func(v command.View) { replicated = v.Alarms() })
	for _, resource := range []command.Resource{command.Disk, command.Memory} {
		wanted, _ := p.alarms.Load(resource)
		raised := wanted == true
		if raised != slices.Contains(replicated, command.Alarm{NodeName: p.config.NodeName, Resource: resource}) {
			u.send(command.ClusterEntry(&command.SetAlarm{Epoch: e.id, Resource: resource, Raised: raised}))
		}
	}
}
