package cluster

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

const (
	// Replicas hash their state after the first entry of each hashPeriod of
	// machine time. So they agree on the index without writing anything.
	hashPeriod command.Millis = 60_000

	// hashMark, as the sequence number of a tick, asks for a hash there too.
	hashMark = 1

	hashTimeout      = 10 * time.Second
	maxKeptHashes    = 16
	maxPendingHashes = 4
)

// stateHash can be compared only with one of the same format.
type stateHash struct {
	Format int // the machine version in force, so that builds of different ages compare their hashes
	Sum    string
}

// checkpoint is the state at an agreed index. hash is set, and state dropped, before done closes.
type checkpoint struct {
	index uint64
	state *fsm.Snapshot
	hash  stateHash
	done  chan struct{}
}

type hasher struct {
	pending chan *checkpoint

	mu     sync.Mutex
	recent []*checkpoint
}

// noteCheckpoint runs after each entry, which found the machine's time at before.
func (r *replica) noteCheckpoint(entry *raft.Log, before command.Millis) {
	// A replay crosses periods that the others have long forgotten.
	periodic := r.machine.Now()/hashPeriod != before/hashPeriod && r.epoch.Load() != nil
	h := &r.hasher
	if !periodic && !isHashMark(entry.Data) || len(h.pending) == cap(h.pending) {
		return
	}
	c := &checkpoint{index: entry.Index, state: r.capture(), done: make(chan struct{})}
	c.hash.Format = int(r.machine.Version())
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recent = append(h.recent[max(len(h.recent)+1-maxKeptHashes, 0):], c)
	h.pending <- c
}

func isHashMark(entry []byte) bool {
	if len(entry) != command.HeaderBytes {
		return false
	}
	header, err := command.ParseHeader(entry)
	return err == nil && header.Epoch == 0 && header.Sequence == hashMark
}

func (h *hasher) find(index uint64) *checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.recent, func(c *checkpoint) bool { return c.index == index }); i >= 0 {
		return h.recent[i]
	}
	return nil
}

// keepHashing does the slow part, away from the goroutine that applies the log.
func (r *replica) keepHashing() {
	var comparing sync.WaitGroup
	defer comparing.Wait()
	for {
		select {
		case c := <-r.hasher.pending:
			sum := c.state.Hash()
			c.state, c.hash.Sum = nil, hex.EncodeToString(sum[:])
			close(c.done)
			comparing.Go(func() { r.compareHashes(c) })
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *replica) hashAt(ctx context.Context, index uint64) (stateHash, error) {
	if err := r.progress.until(ctx, func() bool { return r.applied.Load() >= index }); err != nil {
		return stateHash{}, err
	}
	c := r.hasher.find(index)
	if c == nil {
		return stateHash{}, fmt.Errorf("this node has no hash at entry %d", index)
	}
	select {
	case <-c.done:
		return c.hash, nil
	case <-ctx.Done():
		return stateHash{}, ctx.Err()
	}
}

func (r *replica) gatherHashes(ctx context.Context, index uint64) map[string]stateHash {
	return hashCall.CallAll(ctx, r.network, r.consensus.allMembers(), hashTimeout, index)
}

// compareHashes stops this node if a majority of the voters share another hash.
// Short of that nobody can tell who is right, and stopping could cost the quorum.
func (r *replica) compareHashes(own *checkpoint) {
	hashes := r.gatherHashes(r.ctx, own.index)
	voters, others := 0, map[stateHash]int{}
	for _, s := range r.consensus.servers() {
		if s.Suffrage != raft.Voter {
			continue
		}
		voters++
		if hash := hashes[string(s.ID)]; hash.Format == own.hash.Format && hash != own.hash {
			others[hash]++
		}
	}
	for _, votes := range others {
		if votes >= majority(voters) {
			r.stopDiverged(own.index)
			return
		}
	}
	if len(others) > 0 {
		r.log.Error("another member's state differs from this node's", "index", own.index)
	}
}

// stopDiverged also bars the next start, since a snapshot may hold the wrong state by now.
func (r *replica) stopDiverged(index uint64) {
	if err := r.folder.update(func(i *identity) { i.DivergedAt = index }); err != nil {
		r.log.Error("cannot record that the state has diverged", "error", err)
	}
	r.fail(r.folder.diverged(index))
}

func (f *folder) diverged(index uint64) error {
	return fmt.Errorf("the state in data folder %s differs from the majority's at log entry %d: "+
		"move the folder aside for a bug report, and the node rejoins", f.dir, index)
}

// Hashes has every replica hash its state at one new log entry, and returns the hashes
// by node name. It leaves out a member that is down, or does not get there in time.
func (n *Node) Hashes(ctx context.Context) (index uint64, hashes map[string]string, err error) {
	v, err := n.proposer.askLeader(ctx, markCall, order{})
	if err != nil {
		return 0, nil, err
	}
	hashes = map[string]string{}
	for id, hash := range n.replica.gatherHashes(ctx, v.Index) {
		hashes[n.consensus.memberName(id)] = hash.Sum
	}
	return v.Index, hashes, nil
}

func (l *leadership) markForHashing(ctx context.Context, _ order) (verdict, error) {
	future, err := l.propose(command.AppendHeader(nil, 0, hashMark))
	if err == nil {
		err = await(ctx, future)
	}
	if err != nil {
		return verdict{}, err
	}
	return verdict{Index: future.(raft.IndexFuture).Index()}, nil
}
