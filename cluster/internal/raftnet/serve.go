package raftnet

import (
	"math"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

func (t *Transport) serve(c *peer.Conn) {
	from := header(c.Remote)
	for {
		request, err := readRequest(c, from)
		if err != nil {
			return
		}
		var a answer
		switch r := request.(type) {
		case *raft.InstallSnapshotRequest:
			t.receiveSnapshot(c, r)
			return
		case earlyAppend:
			if t.receiveEarly(c, r) != nil {
				return
			}
			continue
		case *raft.AppendEntriesRequest:
			a, err = t.receiveAppend(r)
		case *raft.RequestVoteRequest:
			a, err = t.receiveCandidacy(r, &r.RPCHeader, r.LastLogTerm, r.LastLogIndex)
		case *raft.RequestPreVoteRequest:
			a, err = t.receiveCandidacy(r, &r.RPCHeader, r.LastLogTerm, r.LastLogIndex)
		default:
			a, err = t.deliver(raft.RPC{Command: request})
		}
		if sendAnswer(c, a, err) != nil {
			return
		}
	}
}

// receiveCandidacy has a candidate judged by its log alone. Raft refuses one that
// is no voter in this node's configuration, but that may be out of date, and then a
// majority could not elect anyone. It checks the header's ID, and gives the vote to its Addr.
func (t *Transport) receiveCandidacy(request any, from *raft.RPCHeader, lastTerm, lastIndex uint64) (answer, error) {
	if !t.guard.MayElect(string(from.Addr), lastTerm, lastIndex) {
		return answer{term: t.raft.CurrentTerm()}, nil
	}
	for _, s := range t.servers() {
		if s.Suffrage == raft.Voter {
			from.ID = []byte(s.ID)
		}
	}
	return t.deliver(raft.RPC{Command: request})
}

// deliver hands a request to raft's main loop.
func (t *Transport) deliver(rpc raft.RPC) (answer, error) {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	select {
	case t.requests <- rpc:
		return t.await(responses)
	case <-t.ctx.Done():
		return answer{}, raft.ErrTransportShutdown
	}
}

func (t *Transport) await(responses <-chan raft.RPCResponse) (answer, error) {
	select {
	case r := <-responses:
		return answerOf(r.Response), r.Error
	case <-t.ctx.Done():
		return answer{}, raft.ErrTransportShutdown
	}
}

func (t *Transport) receiveAppend(request *raft.AppendEntriesRequest) (answer, error) {
	if !isHeartbeat(request) {
		t.appending.Lock()
		defer t.appending.Unlock()
		if err := t.checkAppend(request); err != nil {
			return answer{}, err
		}
		t.skipCompacted(request)
		a, err := t.deliver(raft.RPC{Command: request})
		if err == nil {
			// Raft skips entries that it has, and a leader just deposed may still be syncing them.
			err = t.log.AwaitSync(math.MaxUint64)
		}
		return a, err
	}
	// Heartbeats may pass a busy disk. One that changes the term or the state
	// must not, or it would race with the main loop.
	if request.Term != t.raft.CurrentTerm() || t.raft.State() != raft.Follower {
		return t.deliver(raft.RPC{Command: request})
	}
	responses := make(chan raft.RPCResponse, 1)
	(*t.onHeartbeat.Load())(raft.RPC{Command: request, RespChan: responses})
	return t.await(responses)
}

// skipCompacted drops the part of a request that this node's snapshot covers.
// That part is committed and so agrees with any leader's log, but raft cannot
// compare it, and would refuse the request for ever.
func (t *Transport) skipCompacted(request *raft.AppendEntriesRequest) {
	if first, _ := t.log.FirstIndex(); first != 0 && request.PrevLogEntry >= first {
		return
	}
	if covered := t.snapshotIndex(); request.PrevLogEntry <= covered {
		request.Entries = request.Entries[min(covered-request.PrevLogEntry, uint64(len(request.Entries))):]
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

func (t *Transport) snapshotIndex() uint64 {
	if list, _ := t.log.Snapshots().List(); len(list) > 0 {
		return list[0].Index
	}
	return 0
}
