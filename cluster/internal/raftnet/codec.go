package raftnet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/wire"
)

// A request is a frame of its kind and its numbers. An append adds a frame for
// each entry's data, which so arrives in a buffer of its own. The connection
// says who is calling, and carries the protocol's version.
const (
	kindAppend = iota + 1
	kindVote
	kindPreVote
	kindTimeoutNow
	kindInstall
	kindEarlyAppend // an append, then a frame that says whether its entries commit on arrival
)

func numbers(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func header(node string) raft.RPCHeader {
	id := []byte(node)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}

// answer is the response to any request.
type answer struct {
	term, lastLog uint64
	ok, noBackoff bool
}

func sendAnswer(c *peer.Conn, a answer, failure error) error {
	frame := numbers(make([]byte, 0, 24), a.term, a.lastLog, bit(a.ok), bit(a.noBackoff))
	if failure != nil {
		frame = append(frame, failure.Error()...)
	}
	return c.Send(frame)
}

func readAnswer(c *peer.Conn) (answer, error) {
	frame, err := c.Read()
	if err != nil {
		return answer{}, err
	}
	r := wire.NewReader(frame)
	a := answer{term: r.Uint(), lastLog: r.Uint(), ok: r.Uint() != 0, noBackoff: r.Uint() != 0}
	if failure := r.Rest(); len(failure) > 0 {
		return a, errors.New(string(failure))
	}
	return a, r.Err()
}

func answerOf(response any) answer {
	switch r := response.(type) {
	case *raft.AppendEntriesResponse:
		return answer{term: r.Term, lastLog: r.LastLog, ok: r.Success, noBackoff: r.NoRetryBackoff}
	case *raft.RequestVoteResponse:
		return answer{term: r.Term, ok: r.Granted}
	case *raft.RequestPreVoteResponse:
		return answer{term: r.Term, ok: r.Granted}
	case *raft.InstallSnapshotResponse:
		return answer{term: r.Term, ok: r.Success}
	default:
		return answer{}
	}
}

func writeAppend(c *peer.Conn, kind uint64, a *raft.AppendEntriesRequest) {
	frame := numbers(make([]byte, 0, 48+8*len(a.Entries)),
		kind, a.Term, a.PrevLogEntry, a.PrevLogTerm, a.LeaderCommitIndex, uint64(len(a.Entries)))
	for _, e := range a.Entries {
		frame = wire.AppendBytes(numbers(frame, e.Term, uint64(e.Type)), e.Extensions)
	}
	c.Write(frame)
	for _, e := range a.Entries {
		c.Write(e.Data)
	}
}

func readAppend(c *peer.Conn, r *wire.Reader, from raft.RPCHeader) (*raft.AppendEntriesRequest, error) {
	a := &raft.AppendEntriesRequest{
		RPCHeader: from, Term: r.Uint(), PrevLogEntry: r.Uint(), PrevLogTerm: r.Uint(), LeaderCommitIndex: r.Uint(),
	}
	a.Entries = make([]*raft.Log, r.Count())
	for i := range a.Entries {
		e := &raft.Log{Index: a.PrevLogEntry + 1 + uint64(i), Term: r.Uint(), Type: raft.LogType(r.Uint()), Extensions: r.Bytes()}
		var err error
		e.Data, err = c.Read()
		if err != nil {
			return nil, err
		}
		a.Entries[i] = e
	}
	return a, r.Err()
}

func encodeInstall(s *raft.InstallSnapshotRequest) []byte {
	frame := numbers(nil, kindInstall, uint64(s.SnapshotVersion), s.Term, s.LastLogIndex, s.LastLogTerm, s.ConfigurationIndex, uint64(s.Size))
	return append(frame, s.Configuration...)
}

func readRequest(c *peer.Conn, from raft.RPCHeader) (any, error) {
	frame, err := c.Read()
	if err != nil {
		return nil, err
	}
	r := wire.NewReader(frame)
	var request any
	switch kind := r.Uint(); kind {
	case kindAppend:
		return readAppend(c, &r, from)
	case kindEarlyAppend:
		a, err := readAppend(c, &r, from)
		return earlyAppend{a}, err
	case kindVote:
		request = &raft.RequestVoteRequest{
			RPCHeader: from, Term: r.Uint(), LastLogIndex: r.Uint(), LastLogTerm: r.Uint(), LeadershipTransfer: r.Uint() != 0,
		}
	case kindPreVote:
		request = &raft.RequestPreVoteRequest{RPCHeader: from, Term: r.Uint(), LastLogIndex: r.Uint(), LastLogTerm: r.Uint()}
	case kindTimeoutNow:
		request = &raft.TimeoutNowRequest{RPCHeader: from}
	case kindInstall:
		request = &raft.InstallSnapshotRequest{
			RPCHeader: from, SnapshotVersion: raft.SnapshotVersion(r.Uint()), Term: r.Uint(),
			LastLogIndex: r.Uint(), LastLogTerm: r.Uint(), ConfigurationIndex: r.Uint(), Size: int64(r.Uint()),
			Configuration: r.Rest(),
		}
	default:
		return nil, fmt.Errorf("unknown raft request %d", kind)
	}
	return request, r.Err()
}
