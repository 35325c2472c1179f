package raftnet

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

const retryInterval = 500 * time.Millisecond

// Progress is what a leader knows of a follower in its current term.
type Progress struct {
	Match     uint64 // the follower has the log up to here, or is being sent a snapshot that ends here
	Answering bool   // it has answered since its last failed heartbeat
}

// follower lasts for one term. Transport.mu guards its fields.
type follower struct {
	Progress
	id         raft.ServerID
	term       uint64
	toldCommit uint64
	busy       bool // a request with entries or a snapshot is out
	pushing    bool
	answered   chan struct{} // signalled by each answered heartbeat
	followedAt time.Time     // when the last heartbeat that it accepted was sent
}

func (t *Transport) follower(id raft.ServerID, term uint64) *follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	if f != nil && f.term == term {
		return f
	}
	fresh := &follower{id: id, term: term, answered: make(chan struct{}, 1)}
	if f == nil || f.term < term {
		t.followers[id] = fresh
	}
	return fresh
}

// Progress reports on a follower. It is zero unless this node has led it in the current term.
func (t *Transport) Progress(id raft.ServerID) Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.followers[id]; f != nil && f.term == t.raft.CurrentTerm() {
		return f.Progress
	}
	return Progress{}
}

// FollowedSince tells whether a majority of the voters have accepted a heartbeat
// of that term which was sent after the given moment.
func (t *Transport) FollowedSince(term uint64, since time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isMajority(func(id raft.ServerID) bool {
		f := t.followers[id]
		return f != nil && f.term == term && f.followedAt.After(since)
	})
}

// isMajority tells whether this node and the chosen ones are most of the voters.
func (t *Transport) isMajority(chosen func(raft.ServerID) bool) bool {
	voters, votes := 0, 0
	for _, s := range t.servers() {
		if s.Suffrage == raft.Voter {
			voters++
			if string(s.ID) == t.self || chosen(s.ID) {
				votes++
			}
		}
	}
	return 2*votes > voters
}

// AppendEntries waits for an absent follower instead of failing. Raft would
// back off for up to ten seconds, and leave it waiting when it returns.
func (t *Transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	<-t.attached
	f := t.follower(id, request.Term)
	var a answer
	var err error
	if isHeartbeat(request) {
		a, err = t.heartbeat(f, request)
	} else {
		a, err = t.replicate(f, *request)
		for err != nil && t.awaitReturn(f) {
			a, err = t.replicate(f, *request)
		}
	}
	*response = raft.AppendEntriesResponse{Term: a.term, LastLog: a.lastLog, Success: a.ok, NoRetryBackoff: a.noBackoff}
	return err
}

func (t *Transport) heartbeat(f *follower, request *raft.AppendEntriesRequest) (answer, error) {
	sent := time.Now()
	a, err := t.exchange(f.id, controlTimeout, func(c *peer.Conn) { writeAppend(c, kindAppend, request) })
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && a.ok {
		f.followedAt = sent
	}
	f.Answering = err == nil
	if f.Answering {
		select {
		case f.answered <- struct{}{}:
		default:
		}
	}
	return a, err
}

// awaitReturn waits for the follower's next sign of life. It gives up when this node no longer leads it.
func (t *Transport) awaitReturn(f *follower) bool {
	for t.raft.State() == raft.Leader && t.raft.CurrentTerm() == f.term &&
		slices.ContainsFunc(t.servers(), func(s raft.Server) bool { return s.ID == f.id }) {
		select {
		case <-f.answered:
			return true
		case <-t.ctx.Done():
			return false
		case <-time.After(retryInterval):
		}
	}
	return false
}

func (t *Transport) servers() []raft.Server { return t.raft.GetConfiguration().Configuration().Servers }

func (t *Transport) replicate(f *follower, request raft.AppendEntriesRequest) (answer, error) {
	// Raft reads a request's entries with no lock, so a deposed leader's may come from two logs.
	if current := t.raft.CurrentTerm(); current > request.Term {
		return answer{term: current}, nil
	}
	// A follower commits up to its own last entry, which past this request may be a stale one.
	last := request.PrevLogEntry + uint64(len(request.Entries))
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, last)
	size := 0
	for _, e := range request.Entries {
		size += len(e.Data)
	}

	t.setBusy(f)
	timeout := appendTimeout + time.Duration(size/slowestBytesPerSecond)*time.Second
	a, toldCommit, err := t.sendEntries(f.id, timeout, request)

	t.mu.Lock()
	defer t.mu.Unlock()
	f.busy = false
	if err == nil && a.ok {
		f.Match, f.Answering = last, true
		f.toldCommit = max(f.toldCommit, toldCommit)
		t.startPush(f)
	}
	return a, err
}

func (t *Transport) setBusy(f *follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f.busy = true
}

// PushCommit tells idle followers what has been committed. Raft itself would
// leave that to its next entry, or to its commit timeout.
func (t *Transport) PushCommit() {
	<-t.attached
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.followers {
		t.startPush(f)
	}
}

// untold returns the commit index that the follower should hear of, or zero. The caller holds mu.
func (t *Transport) untold(f *follower) uint64 {
	index := min(t.raft.CommitIndex(), f.Match)
	if f.busy || index <= f.toldCommit || f.term != t.raft.CurrentTerm() || t.raft.State() != raft.Leader {
		return 0
	}
	return index
}

func (t *Transport) startPush(f *follower) {
	if !f.pushing && t.untold(f) != 0 {
		f.pushing = true
		t.pushers.Go(func() { t.push(f) })
	}
}

func (t *Transport) push(f *follower) {
	for {
		t.mu.Lock()
		index := t.untold(f)
		f.toldCommit, f.pushing = max(f.toldCommit, index), index != 0
		t.mu.Unlock()
		if index == 0 {
			return
		}
		if term, ok := t.log.Term(index); ok {
			request := raft.AppendEntriesRequest{Term: f.term, PrevLogEntry: index, PrevLogTerm: term, LeaderCommitIndex: index}
			// The commit timeout makes up for a lost push.
			_, _ = t.exchange(f.id, controlTimeout, func(c *peer.Conn) { writeAppend(c, kindAppend, &request) })
		}
	}
}
