package cluster

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// proposer carries this node's commands and reads to whichever node leads. It keeps
// a connection to the leader, reports over it, and opens the epoch that sessions belong to.
type proposer struct {
	*process
	consensus *consensus
	replica   *replica
	leader    *leader
	onEpoch   func() // called when an epoch has opened, and so the node has caught up

	leaderConn atomic.Pointer[leaderConn]
	countedAt  atomic.Int64  // the uptime at which a leader last counted this node alive
	watchdog   *time.Timer   // ends the epoch once no leader has done so for sessionTimeout
	token      atomic.Uint64 // of the epoch that it last asked for
	alarms     sync.Map      // command.Resource to bool
	reads      sharedReads

	elections, batches atomic.Uint64 // for Stats
}

func newProposer(l *leader, onEpoch func()) *proposer {
	p := &proposer{process: l.process, consensus: l.consensus, replica: l.replica, leader: l, onEpoch: onEpoch}
	p.reads.turn = make(chan struct{}, 1)
	p.watchdog = time.AfterFunc(math.MaxInt64, func() { p.replica.endEpoch(command.ErrUnavailable) })
	return p
}

func (p *proposer) run() {
	defer p.watchdog.Stop()
	together(p.keepLeaderConn, p.keepEpoch)
}

func (p *proposer) report() report {
	return report{
		Uptime: p.uptime(), Name: p.config.NodeName, Applied: p.replica.applied.Load(),
		HasEpoch: p.replica.epoch.Load() != nil, Token: p.token.Load(),
	}
}

// noteCounted records that a leader has counted the report sent at that uptime.
func (p *proposer) noteCounted(uptime time.Duration) {
	p.countedAt.Store(int64(uptime))
	p.watchdog.Reset(uptime + sessionTimeout - p.uptime())
}

func (p *proposer) inTouch() bool {
	counted := time.Duration(p.countedAt.Load())
	return counted != 0 && p.uptime()-counted < readyTimeout
}

// leave waits for the pending batches and then ends the epoch, for as long as a majority seems to be there.
func (p *proposer) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	var told *leaderConn
	e := p.replica.epoch.Load()
	for hopeful := time.Now(); e != nil && p.replica.epoch.Load() == e; {
		u := p.leaderConn.Load()
		if u != nil && (u.local == nil || u.local.majorityAnswers()) {
			hopeful = time.Now()
		}
		if u != nil && u != told && e.drained() {
			told = u
			go u.send(command.ClusterEntry(&command.EndEpoch{Epoch: e.id})) // it may block until the connection closes
		}
		if time.Since(hopeful) > reconnectTimeout || !pause(ctx, time.Millisecond, nil) {
			return
		}
	}
}
