package raftnet

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

// An install has a connection of its own. The follower first answers whether it
// needs the snapshot, with ok for "I have it already". If not, chunks follow,
// and then the real answer.
const (
	chunkBytes = 256 << 10

	// progressTimeout bounds each chunk, so that an install may take as long as it keeps moving.
	progressTimeout = 20 * time.Second

	// restoreTimeout bounds the follower's last sync and its loading of the state.
	restoreTimeout = 5 * time.Minute
)

// InstallSnapshot implements raft.Transport.
func (t *Transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	<-t.attached
	f := t.follower(id, request.Term)
	t.mu.Lock()
	f.busy, f.Match, f.toldCommit = true, request.LastLogIndex, request.LastLogIndex
	t.mu.Unlock()

	a, err := t.sendSnapshot(id, request, data)
	response.Term, response.Success = a.term, a.ok

	t.mu.Lock()
	f.busy = false
	if !a.ok {
		f.Match = 0
	}
	t.mu.Unlock()
	if err != nil {
		// An open snapshot pins its bodies, and the follower may be away for days.
		if stream, ok := data.(io.Closer); ok {
			_ = stream.Close()
		}
		t.awaitReturn(f)
	}
	return err
}

func (t *Transport) sendSnapshot(id raft.ServerID, request *raft.InstallSnapshotRequest, data io.Reader) (answer, error) {
	c, err := t.network.Dial(t.ctx, string(id), service)
	if err != nil {
		return answer{}, err
	}
	defer c.Close()
	c.Allow(progressTimeout)
	if err := c.Send(encodeInstall(request)); err != nil {
		return answer{}, err
	}
	if a, err := readAnswer(c); err != nil || a.ok || a.term > request.Term {
		return a, err
	}
	buffer := make([]byte, chunkBytes)
	for left := request.Size; left > 0; left -= chunkBytes {
		chunk := buffer[:min(left, chunkBytes)]
		if _, err := io.ReadFull(data, chunk); err != nil {
			return answer{}, err
		}
		c.Allow(progressTimeout)
		if err := c.Send(chunk); err != nil {
			return answer{}, err
		}
	}
	c.Allow(restoreTimeout)
	return readAnswer(c)
}

func (t *Transport) receiveSnapshot(c *peer.Conn, request *raft.InstallSnapshotRequest) {
	t.appending.Lock()
	defer t.appending.Unlock()
	// Installing what this node has would rewind it, and drop entries that it has acknowledged.
	term, inLog := t.log.Term(request.LastLogIndex)
	have := inLog && term == request.LastLogTerm || request.LastLogIndex <= t.snapshotIndex()
	current := t.raft.CurrentTerm()
	stale := request.Term < current
	if !stale && t.checkInstall(request) != nil {
		return
	}
	c.Allow(progressTimeout)
	if sendAnswer(c, answer{term: current, ok: have && !stale}, nil) != nil || have || stale {
		return
	}
	a, err := t.deliver(raft.RPC{Command: request, Reader: &chunkReader{conn: c, left: request.Size}})
	c.Allow(progressTimeout)
	_ = sendAnswer(c, a, err) // the leader tries again if it hears nothing
}

type chunkReader struct {
	conn  *peer.Conn
	left  int64
	chunk []byte
	err   error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, io.EOF
	}
	if len(r.chunk) == 0 && r.err == nil {
		r.conn.Allow(progressTimeout)
		r.chunk, r.err = r.conn.Read()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.chunk)
	r.chunk, r.left = r.chunk[n:], r.left-int64(n)
	return n, nil
}
