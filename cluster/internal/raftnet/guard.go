package raftnet

import (
	"bytes"
	"errors"

	"github.com/hashicorp/raft"
)

// Guard covers for nodes that have forgotten some of their log, which Raft takes to be impossible.
type Guard interface {
	// MayElect tells whether a vote may be given to a peer, or asked of it, for a log that ends there.
	MayElect(peer string, lastTerm, lastIndex uint64) bool
	// Committed is an index up to which this node's log is known to be committed.
	Committed() uint64
	// SharesLog is false if the leader shows another entry at that committed index. Its calls do not overlap.
	SharesLog(leader string, term, committed uint64) bool
	// Contradicted is told of a leader whose log lacks an entry that was committed. It must stop the node.
	Contradicted(leader string, index uint64)
}

var (
	errMayNotStand  = errors.New("this node may not stand for election yet")
	errContradicted = errors.New("the leader's log lacks a committed entry")
)

// checkAppend keeps raft from cutting committed entries, as it would for any leader. The caller holds appending.
func (t *Transport) checkAppend(request *raft.AppendEntriesRequest) error {
	if request.Term < t.raft.CurrentTerm() {
		return nil // raft refuses it, and a deposed leader may well lack them
	}
	committed := t.committed()
	if t.differs(committed, request.PrevLogEntry, request.PrevLogTerm) {
		return t.refuse(request.ID, request.PrevLogEntry)
	}
	// Nodes that have forgotten a term can hold it a second time, so equal terms prove nothing.
	if !t.guard.SharesLog(string(request.ID), request.Term, committed) {
		return t.refuse(request.ID, committed)
	}
	for _, entry := range request.Entries {
		if entry.Index > committed {
			break
		}
		var own raft.Log
		otherData := t.log.GetLog(entry.Index, &own) == nil && !bytes.Equal(own.Data, entry.Data)
		if otherData || t.differs(committed, entry.Index, entry.Term) {
			return t.refuse(request.ID, entry.Index)
		}
	}
	return nil
}

// checkInstall is checkAppend for a snapshot, of which only the last entry's term is known.
func (t *Transport) checkInstall(request *raft.InstallSnapshotRequest) error {
	committed := t.committed()
	committedTerm, _ := t.log.Term(committed)
	if t.differs(committed, request.LastLogIndex, request.LastLogTerm) || request.LastLogIndex > committed && request.LastLogTerm < committedTerm {
		return t.refuse(request.ID, min(committed, request.LastLogIndex))
	}
	return nil
}

func (t *Transport) committed() uint64 { return max(t.guard.Committed(), t.raft.CommitIndex()) }

// differs tells whether the committed entry at index cannot have that term.
func (t *Transport) differs(committed, index, term uint64) bool {
	if index > committed || term == 0 {
		return false
	}
	if own, known := t.log.Term(index); known {
		return own != term
	}
	newest, known := t.log.Term(committed)
	return known && term > newest
}

func (t *Transport) refuse(leader []byte, index uint64) error {
	t.guard.Contradicted(string(leader), index)
	return errContradicted
}
