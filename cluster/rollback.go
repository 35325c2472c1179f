package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/raftnet"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/store"
)

const (
	// progressInterval is how far the progress file may lag behind under traffic.
	progressInterval = 50 * time.Millisecond

	// longestAsk has room for a handshake and two calls between far sites.
	longestAsk = 5 * time.Second
)

var errNotStarted = errors.New("this node has not read its data folder yet")

// rollbackGuard deals with a node that starts from an older copy of its data folder. That
// node has forgotten entries that it vouched for, so its vote could elect a leader who lacks them.
//
// Where the folder or a peer shows this, the node votes only once it has caught up, or for
// the newest log of all the voters. Where nothing does, such a leader may be elected, and a
// node that knows better then stops and keeps its log.
type rollbackGuard struct {
	*process
	consensus *consensus
	replica   *replica

	startIndex uint64        // where the log ended when the node started
	committed  atomic.Uint64 // as the last process knew it
	askedAll   chan struct{} // closed once each member has had a chance to object

	compared leaderTerm // only SharesLog uses it

	writing sync.Mutex
	file    store.File // nil if it could not be made

	mu       sync.Mutex
	progress progress
	asked    map[string]bool // the peers that have said what they saw of this node
}

var _ raftnet.Guard = (*rollbackGuard)(nil)

func newRollbackGuard(r *replica) *rollbackGuard {
	return &rollbackGuard{process: r.process, consensus: r.consensus, replica: r, askedAll: make(chan struct{}), asked: map[string]bool{}}
}

// examineFolder compares the folder's files with each other, before raft starts.
func (g *rollbackGuard) examineFolder() {
	p := g.folder.readProgress()
	last, _ := g.store.LastIndex()
	g.startIndex = max(last, g.snapshotIndex())
	if term, known := g.store.Term(p.CommitIndex); p.CommitIndex > g.startIndex || known && term != p.CommitTerm {
		p.Doubt = fmt.Sprintf("its log lacks entry %d, which it had applied", p.CommitIndex)
		p.CommitIndex, p.CommitTerm = 0, 0
	}
	// A founder writes its first entry, of term 1, before it has any term.
	if term, _ := g.store.Term(g.startIndex); term > max(g.folder.identity().Term, 1) {
		p.Doubt = "its " + votesName + " is older than its log"
	}
	g.committed.Store(p.CommitIndex)
	if p.Doubt != "" {
		g.warn(p.Doubt)
	}
	file, err := g.folder.createProgress(&p)
	if err != nil { // a node must start on a full disk, since only consumers can free it
		g.log.Warn("cannot record this node's progress", "error", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.file, g.progress = file, p
}

func (g *rollbackGuard) warn(doubt string) {
	g.log.Warn("the data folder may be an older copy, so this node withholds its vote until it has caught up or all voters are there", "reason", doubt)
}

func (g *rollbackGuard) run() { together(g.askMembers, g.watchMembers, g.recordCommits) }

func (g *rollbackGuard) close() {
	if g.file != nil {
		_ = g.file.Close() // a lost write only leaves the record older
	}
}

// doubt says why the node withholds its vote. It is empty if it does not.
func (g *rollbackGuard) doubt() string {
	if g.heldEpoch.Load() {
		return ""
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.progress.Doubt
}

func (g *rollbackGuard) caughtUp() {
	if g.setDoubt("") {
		g.log.Info("caught up, and voting again")
	}
}

// setDoubt tells whether it began or ended a doubt, which it then records durably.
func (g *rollbackGuard) setDoubt(doubt string) bool {
	g.mu.Lock()
	changed := (g.progress.Doubt == "") != (doubt == "") && (doubt == "" || !g.heldEpoch.Load())
	if changed {
		g.progress.Doubt = doubt
	}
	g.mu.Unlock()
	if changed && g.save() {
		_ = g.file.Sync() // see save
	}
	return changed
}

// save needs no sync, and may fail: the record before it is still true. A bad disk stops the node through its log.
func (g *rollbackGuard) save() bool {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.mu.Lock()
	record := g.progress.encode()
	g.mu.Unlock()
	return g.file != nil && g.file.WriteAt([][]byte{record}, 0) == nil
}

// watchMembers notes how far the others have applied the log, while that moves. It counts only
// one that has caught up, so that a node which is still asking hears of its earlier processes alone.
func (g *rollbackGuard) watchMembers() {
	for beat.Wait(g.ctx, reportInterval) {
		members, applied := g.consensus.otherMembers(), g.replica.applied.Load()
		g.mu.Lock()
		lagging := slices.DeleteFunc(slices.Clone(members), func(id string) bool { return g.progress.Applied[id] >= applied })
		g.mu.Unlock()
		answers := g.survey(g.ctx, lagging, surveyTimeout)

		g.mu.Lock()
		before := g.progress.Applied
		seen := map[string]uint64{}
		for _, id := range members {
			seen[id] = before[id]
			if s := answers[id]; s.HeldEpoch {
				seen[id] = max(before[id], s.AppliedIndex)
			}
		}
		g.progress.Applied = seen
		g.mu.Unlock()
		if !maps.Equal(before, seen) {
			g.save()
		}
	}
}

// seenApplied answers a member that has just started.
func (g *rollbackGuard) seenApplied(_ context.Context, member string) (uint64, error) {
	if !g.consensus.admitted.Load() {
		return 0, errNotStarted
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.progress.Applied[member], nil
}

// askMembers goes on until the node has caught up, since a member may come and go before it can vote.
func (g *rollbackGuard) askMembers() {
	firstRound := sync.OnceFunc(func() { close(g.askedAll) })
	defer firstRound()
	for since := time.Now(); !g.heldEpoch.Load(); {
		// The first round is short, as every vote waits for it. Later ones give a far or busy member time.
		timeout := min(pollTimeout+time.Since(since), longestAsk)
		var asking sync.WaitGroup
		for _, id := range g.consensus.otherMembers() {
			asking.Go(func() { g.ask(id, timeout) })
		}
		asking.Wait()
		firstRound()
		if !pause(g.ctx, 20*time.Millisecond+backoff(since, reportInterval), nil) {
			return
		}
	}
}

// ask tells whether the peer has said, now or earlier, how far it saw this node get.
func (g *rollbackGuard) ask(id string, timeout time.Duration) bool {
	g.mu.Lock()
	asked := g.asked[id]
	g.mu.Unlock()
	if asked {
		return true
	}
	ctx, cancel := context.WithTimeout(g.ctx, timeout)
	defer cancel()
	seen, err := callSince2(ctx, g.network, id, seenCall, g.id)
	if err != nil && !errors.Is(err, errOldBuild) {
		return false
	}
	doubt := fmt.Sprintf("%q saw it apply entry %d, but its log ends at entry %d", g.consensus.memberName(id), seen, g.startIndex)
	if seen > g.startIndex && g.setDoubt(doubt) {
		g.warn(doubt)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.asked[id] = true
	return true
}

// MayElect implements raftnet.Guard.
func (g *rollbackGuard) MayElect(peer string, lastTerm, lastIndex uint64) bool {
	if g.heldEpoch.Load() {
		return true
	}
	select {
	case <-g.askedAll:
	case <-g.ctx.Done():
		return false
	}
	return g.ask(peer, surveyTimeout) && (g.doubt() == "" || g.isNewestOfAll(logEnd{lastTerm, lastIndex}))
}

// isNewestOfAll lets a cluster start whose folders have all been moved. No log is then left to be newer.
func (g *rollbackGuard) isNewestOfAll(candidate logEnd) bool {
	answers := g.survey(g.ctx, g.consensus.allMembers(), surveyTimeout)
	for _, server := range g.consensus.servers() {
		s := answers[string(server.ID)]
		if server.Suffrage == raft.Voter && (s.LastIndex == 0 || s.logEnd().compare(candidate) > 0) {
			return false
		}
	}
	return true
}
