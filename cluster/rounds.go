package cluster

import (
	"slices"
	"sync"
	"time"
)

// maxRoundBytes is more than all members may have out together, so only repeats can reach it.
const maxRoundBytes = maxMembers * maxBatchesOut * maxBatchBytes

// nextRound gathers the nodes' batches while earlier ones are being committed. A round costs
// every node one sync and one exchange, however many batches it has, and a follower takes one
// round at a time anyway. An idle leader starts a round at once.
type nextRound struct {
	arrived wakeup
	filled  wakeup // enough has arrived to be worth a sync of its own

	mu          sync.Mutex
	remote      [][]byte
	remoteBytes int
	local       *localBatches
	senders     []string // the nodes that have something in it
}

// localBatches lets the leader's own open batch grow until the round starts.
type localBatches struct {
	take  func() [][]byte
	taken chan struct{}
}

func newNextRound() *nextRound { return &nextRound{arrived: newWakeup(), filled: newWakeup()} }

// addRemote drops an entry past the bound. Its sender tries again.
func (r *nextRound) addRemote(node string, entry []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remoteBytes >= maxRoundBytes {
		return
	}
	r.remote = append(r.remote, entry)
	r.remoteBytes += len(entry)
	if r.remoteBytes >= batchBytes/2 {
		r.filled.wake()
	}
	r.noteSender(node)
}

func (r *nextRound) noteSender(node string) {
	if !slices.Contains(r.senders, node) {
		r.senders = append(r.senders, node)
	}
	r.arrived.wake()
}

func (r *nextRound) hasAll(nodes []string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(nodes, func(node string) bool { return !slices.Contains(r.senders, node) })
}

// joinRound returns once the next round has called take, or never will.
func (l *leadership) joinRound(filled wakeup, take func() [][]byte) {
	r, own := l.nextRound, &localBatches{take: take, taken: make(chan struct{})}
	r.mu.Lock()
	r.local = own
	r.noteSender(l.id)
	r.mu.Unlock()
	for {
		select {
		case <-own.taken:
			return
		case <-filled:
			r.filled.wake()
		case <-l.ctx.Done():
			r.mu.Lock()
			r.local = nil
			r.mu.Unlock()
			return
		}
	}
}

func (r *nextRound) take() (entries [][]byte, senders []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, senders = r.remote, r.senders
	if r.local != nil {
		entries = append(entries, r.local.take()...)
		close(r.local.taken)
	}
	r.remote, r.remoteBytes, r.local, r.senders = nil, 0, nil, nil
	r.arrived.clear()
	r.filled.clear()
	return entries, senders
}

// proposeRounds keeps one round uncommitted at a time, or two if the second is full.
func (l *leadership) proposeRounds() {
	var older, newer uint64 // the last two rounds end at these indexes, or later
	var regulars regulars
	for {
		select {
		case <-l.nextRound.arrived:
		case <-l.ctx.Done():
			return
		}
		l.awaitCommit(older, nil)
		l.awaitCommit(newer, l.nextRound.filled)
		if l.consensus.raft.CommitIndex() >= newer {
			sinceCommit := l.uptime() - time.Duration(l.replica.committedAt.Load())
			regulars.await(l.nextRound, gatherTime-sinceCommit)
		}
		entries, senders := l.nextRound.take()
		if len(entries) == 0 {
			continue
		}
		regulars.nodes = senders
		if end, proposed := l.proposeRound(entries); proposed {
			older, newer = newer, end
		}
	}
}

// proposeRound returns an index at or after which the round's last entry will lie. Refused entries
// do not count: the term goes on if a transfer of the lead fails, and their nodes send them again.
func (l *leadership) proposeRound(entries [][]byte) (end uint64, proposed bool) {
	end = l.consensus.raft.LastIndex()
	for _, entry := range entries {
		if _, err := l.propose(entry); err == nil {
			end, proposed = end+1, true
		}
	}
	return end, proposed
}

// awaitCommit wakes only when a command is applied, so one must be coming at index or after it.
func (l *leadership) awaitCommit(index uint64, orElse wakeup) {
	for l.consensus.raft.CommitIndex() < index {
		select {
		case <-l.replica.committed:
		case <-orElse:
			return
		case <-l.ctx.Done():
			return
		}
	}
}
