// Package raftnet is a raft.Transport over peer connections. It also lets leader and
// followers sync side by side, tells followers of commits at once, and shields raft from late requests.
//
// Servers are dialled by id. It may import hashicorp/raft, internal/peer and internal/wire.
package raftnet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/store/waitlock"
)

const (
	service peer.Service = "raft"

	controlTimeout = 2 * time.Second
	appendTimeout  = 5 * time.Second

	// slowestBytesPerSecond adds to the time that a large request may take.
	slowestBytesPerSecond = 1 << 20
)

// Log is what the transport reads of the store.
type Log interface {
	FirstIndex() (uint64, error)
	Term(index uint64) (uint64, bool)
	GetLog(index uint64, entry *raft.Log) error
	Synced(index uint64) bool
	AwaitSync(index uint64) error
	Snapshots() raft.SnapshotStore
}

// Transport implements raft.Transport and raft.WithPreVote.
type Transport struct {
	ctx      context.Context
	self     string
	network  *peer.Network
	log      Log
	guard    Guard
	requests chan raft.RPC
	pushers  sync.WaitGroup

	attached    chan struct{} // closed once raft is set
	raft        *raft.Raft
	onHeartbeat atomic.Pointer[func(raft.RPC)]

	// appending keeps the log still between our look at it and raft's.
	appending waitlock.Mutex

	mu        sync.Mutex
	followers map[raft.ServerID]*follower
}

var _ raft.WithPreVote = (*Transport)(nil)

// New returns a transport that works from Attach until ctx ends.
func New(ctx context.Context, self string, network *peer.Network, log Log, guard Guard) *Transport {
	return &Transport{
		ctx: ctx, self: self, network: network, log: log, guard: guard,
		requests:  make(chan raft.RPC),
		attached:  make(chan struct{}),
		followers: map[raft.ServerID]*follower{},
	}
}

// Attach starts answering peers on behalf of the raft that uses the transport.
func (t *Transport) Attach(r *raft.Raft) {
	t.raft = r
	close(t.attached)
	t.network.Handle(service, t.serve)
}

// Wait returns when the transport's goroutines have ended. Raft must have shut down.
func (t *Transport) Wait() { t.pushers.Wait() }

// Consumer implements raft.Transport.
func (t *Transport) Consumer() <-chan raft.RPC { return t.requests }

// LocalAddr is the node's id, which raft records when it votes.
func (t *Transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.self) }

// EncodePeer implements raft.Transport.
func (*Transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer implements raft.Transport.
func (*Transport) DecodePeer(id []byte) raft.ServerAddress { return raft.ServerAddress(id) }

// SetHeartbeatHandler implements raft.Transport.
func (t *Transport) SetHeartbeatHandler(handle func(raft.RPC)) { t.onHeartbeat.Store(&handle) }

// AppendEntriesPipeline declines: entries are batches already, and gather while one request is out.
func (*Transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// RequestVote implements raft.Transport.
func (t *Transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, v *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	if !t.guard.MayElect(string(id), v.LastLogTerm, v.LastLogIndex) {
		return errMayNotStand
	}
	a, err := t.control(id, kindVote, v.Term, v.LastLogIndex, v.LastLogTerm, bit(v.LeadershipTransfer))
	response.Term, response.Granted = a.term, a.ok
	return err
}

// RequestPreVote implements raft.WithPreVote.
func (t *Transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, v *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if !t.guard.MayElect(string(id), v.LastLogTerm, v.LastLogIndex) {
		return errMayNotStand
	}
	a, err := t.control(id, kindPreVote, v.Term, v.LastLogIndex, v.LastLogTerm)
	response.Term, response.Granted = a.term, a.ok
	return err
}

// TimeoutNow makes another node stand for election.
func (t *Transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	_, err := t.control(id, kindTimeoutNow)
	return err
}

// Campaign makes this node stand for election now, without a pre-vote.
func (t *Transport) Campaign() error {
	_, err := t.deliver(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header(t.self)}})
	return err
}

func (t *Transport) control(id raft.ServerID, request ...uint64) (answer, error) {
	return t.exchange(id, controlTimeout, func(c *peer.Conn) { c.Write(numbers(nil, request...)) })
}

func (t *Transport) exchange(id raft.ServerID, timeout time.Duration, write func(*peer.Conn)) (a answer, err error) {
	err = t.network.Exchange(t.ctx, string(id), service, timeout, func(c *peer.Conn) error {
		write(c)
		if err := c.Flush(); err != nil {
			return err
		}
		a, err = readAnswer(c)
		return err
	})
	return a, err
}

func isHeartbeat(a *raft.AppendEntriesRequest) bool {
	return a.PrevLogEntry == 0 && a.LeaderCommitIndex == 0 && len(a.Entries) == 0
}
