package raftnet

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/wire"
)

// A leader sends entries while its own sync of them runs. Raft counts the leader
// as holding them already, so it must not hear of any follower's success, nor a
// follower of a commit, until that sync is done.

// earlyAppend left the leader before the leader had synced it.
type earlyAppend struct{ *raft.AppendEntriesRequest }

// MayStoreAhead tells whether raft may go on before these entries are synced here:
// only as a leader that cannot commit them without an answer from another voter.
func (t *Transport) MayStoreAhead(entries []*raft.Log) bool {
	select {
	case <-t.attached:
	default:
		return false
	}
	isOtherVoter := func(s raft.Server) bool { return s.Suffrage == raft.Voter && string(s.ID) != t.self }
	return t.raft.State() == raft.Leader && !changesMembers(entries) && slices.ContainsFunc(t.servers(), isOtherVoter)
}

func changesMembers(entries []*raft.Log) bool {
	return slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogConfiguration })
}

// sendEntries returns once both ends have synced, with the commit index that the follower was told.
func (t *Transport) sendEntries(id raft.ServerID, timeout time.Duration, request raft.AppendEntriesRequest) (answer, uint64, error) {
	last := request.PrevLogEntry + uint64(len(request.Entries))
	synced, commits := t.log.Synced(last), t.commitsOnArrival(id, &request)
	if synced && commits {
		request.LeaderCommitIndex = last
	}
	toldCommit := request.LeaderCommitIndex
	a, err := t.exchange(id, timeout, func(c *peer.Conn) {
		if synced || !commits {
			writeAppend(c, kindAppend, &request)
			return
		}
		writeAppend(c, kindEarlyAppend, &request)
		verdict := c.Flush() == nil && t.log.AwaitSync(last) == nil && t.commitsOnArrival(id, &request)
		if verdict {
			toldCommit = last
		}
		c.Write(numbers(nil, bit(verdict)))
	})
	if err == nil {
		err = t.log.AwaitSync(last)
	}
	if err != nil {
		return answer{}, 0, err
	}
	return a, toldCommit, nil
}

// receiveEarly stores the entries, and commits them when the leader says that it has them too.
func (t *Transport) receiveEarly(c *peer.Conn, request earlyAppend) error {
	last := request.PrevLogEntry + uint64(len(request.Entries))
	a, failure := t.receiveAppend(request.AppendEntriesRequest)
	if err := sendAnswer(c, a, failure); err != nil {
		return err
	}
	frame, err := c.Read()
	if verdict := wire.NewReader(frame); err != nil || failure != nil || !a.ok || verdict.Uint() == 0 {
		return err
	}
	_, err = t.receiveAppend(&raft.AppendEntriesRequest{
		RPCHeader: request.RPCHeader, Term: request.Term, PrevLogEntry: last, PrevLogTerm: request.Term, LeaderCommitIndex: last,
	})
	return err
}

// commitsOnArrival tells whether the follower's own sync commits entries that the
// leader has synced: two voters are a majority of three.
// As always, only an entry of the leader's own term commits by count.
func (t *Transport) commitsOnArrival(id raft.ServerID, request *raft.AppendEntriesRequest) bool {
	entries := request.Entries
	if len(entries) == 0 || entries[len(entries)-1].Term != request.Term || changesMembers(entries) {
		return false
	}
	// A deposed leader's configuration may be a later term's.
	return t.isMajority(func(holder raft.ServerID) bool { return holder == id }) && t.raft.CurrentTerm() == request.Term
}
