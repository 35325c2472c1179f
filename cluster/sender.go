package cluster

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

const (
	openTimeout = 5 * time.Second

	// resendTimeout covers a batch that was lost with no change of link.
	resendTimeout = 2 * time.Second
)

// keepEpoch opens an epoch whenever the node has none, and sends its batches.
func (n *Node) keepEpoch() {
	defer func() { n.replica.endEpoch(context.Cause(n.ctx)) }()
	for failing := time.Now(); n.ctx.Err() == nil; {
		u := n.awaitUplink(n.ctx)
		if u == nil || n.stopping.Load() {
			<-n.ctx.Done()
			return
		}
		e := n.openEpoch(u)
		if e == nil {
			pause(n.ctx, backoff(failing, 50*time.Millisecond), u.ctx.Done())
			continue
		}
		n.log.Debug("opened an epoch", "epoch", e.id)
		n.rememberPeers()
		n.sendBatches(e)
		failing = time.Now()
	}
}

// openEpoch makes one try. Each has its own token, and replaces an earlier one that came late.
func (n *Node) openEpoch(u *uplink) (e *epoch) {
	if n.catchUp(u.ctx, u) != nil {
		return nil
	}
	open := command.OpenEpoch{Node: command.NodeID(n.id), NodeName: n.config.NodeName, Token: rand.Uint64() | 1, Limits: n.config.Limits}
	var observed *fsm.Machine
	n.replica.with(func(m *fsm.Machine) {
		latest, _ := m.Epoch(open.Node)
		observed, open.Replaces = m, latest.ID
		m.Observe(open.Node, open.Token)
	})
	n.token.Store(open.Token)
	sent := n.uptime()
	u.send(command.ClusterEntry(&open))

	ctx, cancel := context.WithTimeout(u.ctx, openTimeout)
	defer cancel()
	_ = n.replica.progress.until(ctx, func() (decided bool) {
		n.replica.with(func(m *fsm.Machine) {
			latest, _ := m.Epoch(open.Node)
			decided = latest.ID != open.Replaces
			if m == observed && latest.Open && latest.Token == open.Token {
				e = newEpoch(latest.ID)
				e.commitTimer = n.config.Timers.Commit
				n.touch(max(sent, time.Duration(n.touchedAt.Load())))
				n.heldEpoch.Store(true)
				n.epoch.Store(e)
			}
		})
		return decided
	})
	n.changed.notify()
	return e
}

// sendBatches runs until the epoch ends. The machine ignores repeats and gaps,
// so after any doubt it simply sends again all that it has not seen applied.
func (n *Node) sendBatches(e *epoch) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	var u *uplink
	var sent, applied uint64
	var changed <-chan struct{}
	movedAt := time.Now()
	for relink := true; ; {
		if relink {
			changed, relink = n.changed.wait(), false
			if current := n.uplink.Load(); current != u {
				u, sent, movedAt = current, 0, time.Now()
			}
			n.syncAlarms(e, u)
		}
		for u != nil {
			b := e.next(sent)
			if b == nil {
				break
			}
			sent = b.sequence
			n.counts.batches.Add(1)
			u.send(b.bytesFor(u))
		}
		select {
		case <-e.work:
		case <-changed:
			relink = true
		case now := <-ticker.C:
			if latest := e.applied.Load(); latest != applied || latest >= sent {
				applied, movedAt = latest, now
			} else if now.Sub(movedAt) >= resendTimeout {
				sent, movedAt = 0, now
			}
			n.syncAlarms(e, u)
		case <-e.ended:
			return
		case <-n.ctx.Done():
			return
		}
	}
}

// bytesFor keeps a second stamp away from bytes that raft already holds.
func (b *batch) bytesFor(u *uplink) []byte {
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
	if old, _ := n.alarms.Swap(resource, raised); old != raised {
		n.changed.notify()
	}
}

// syncAlarms proposes each alarm on which the replica and this node disagree.
func (n *Node) syncAlarms(e *epoch, u *uplink) {
	if u == nil {
		return
	}
	var replicated []command.Alarm
	n.Query(func(v command.View) { replicated = v.Alarms() })
	for _, resource := range []command.Resource{command.Disk, command.Memory} {
		wanted, _ := n.alarms.Load(resource)
		raised := wanted == true
		if raised != slices.Contains(replicated, command.Alarm{NodeName: n.config.NodeName, Resource: resource}) {
			u.send(command.ClusterEntry(&command.SetAlarm{Epoch: e.id, Resource: resource, Raised: raised}))
		}
	}
}
