package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// maxKeptEffects bounds the memory that one huge fan-out leaves behind.
const maxKeptEffects = 16 << 10

// replica applies the log to the state machine, hands the effects to the epoch's
// sessions, and looks after its snapshots and hashes.
type replica struct {
	*process
	consensus *consensus

	epoch atomic.Pointer[epoch] // nil while the node has none; changed under mu

	snapshots, installs atomic.Uint64 // for Stats

	applied       atomic.Uint64 // the last command's index, or that of a restored snapshot
	version       atomic.Uint32 // of the machine, in force
	progress      broadcast     // of applied
	revised       broadcast     // of the machine's revision
	committedAt   atomic.Int64  // the uptime at the last wake of committed
	committed     wakeup        // an entry is about to be applied
	deadlineMoved wakeup
	grown         wakeup // the log may be due for a snapshot
	hasher        hasher

	// mu is held while sinks run, so that nothing follows Sink.Ended.
	mu        sync.Mutex
	machine   *fsm.Machine
	broken    bool
	revision  uint64
	appliedAt time.Time
	tickDue   command.Millis // what the leader's timer is set for
	unchecked int64          // bytes applied since grown last woke
	effects   []command.Effect
	sorter    effectSorter
}

var _ raft.ConfigurationStore = (*replica)(nil)

func newReplica(c *consensus) *replica {
	r := &replica{process: c.process, consensus: c, machine: fsm.New(c.process), deadlineMoved: newWakeup(), grown: newWakeup(), appliedAt: time.Now()}
	r.committed = newWakeup()
	r.hasher.pending = make(chan *checkpoint, maxPendingHashes)
	return r
}

func (r *replica) run() { together(r.keepStorage, r.keepHashing, r.recordVersion) }

func (r *replica) with(use func(*fsm.Machine)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.machine)
}

func (r *replica) query(read func(command.View)) {
	r.with(func(m *fsm.Machine) { read(m.View()) })
}

func (r *replica) clusterInfo() (info command.ClusterInfo) {
	r.query(func(v command.View) { info = v.Cluster() })
	return info
}

// Apply implements raft.FSM.
func (r *replica) Apply(entry *raft.Log) any {
	r.consensus.transport.PushCommit()
	r.committedAt.Store(int64(r.uptime()))
	r.committed.wake()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken {
		return nil
	}
	defer r.config.Timers.Apply.since(time.Now())
	before := r.machine.Now()
	effects, err := r.machine.Apply(entry.Index, entry.Term, entry.Data, r.effects[:0])
	if err != nil {
		r.broken = true
		r.fail(fmt.Errorf("apply log entry %d: %w", entry.Index, err))
		return nil
	}
	if e := r.epoch.Load(); e != nil {
		r.sorter.dispatch(e, effects)
		e.noteLags(r.machine.Lags())
		if info, _ := r.machine.Epoch(command.NodeID(r.id)); info.ID == e.id && info.Open {
			e.acknowledge(info.Sequence)
		} else {
			r.endEpochLocked(errEpochEnded)
		}
	}
	clear(effects)
	r.effects = effects
	if cap(effects) > maxKeptEffects {
		r.effects = nil
	}
	r.noteCheckpoint(entry, before)
	r.advance(entry.Index)
	if due, pending := r.machine.NextDeadline(); pending && due < r.tickDue {
		r.tickDue = due
		r.deadlineMoved.wake()
	}
	r.unchecked += int64(len(entry.Data))
	if r.unchecked >= r.config.SnapshotEveryBytes/4 {
		r.unchecked = 0
		r.grown.wake()
	}
	return nil
}

func (r *replica) advance(index uint64) {
	r.appliedAt = time.Now()
	r.version.Store(r.machine.Version())
	r.applied.Store(index)
	r.progress.notify()
	if revision := r.machine.Revision(); revision != r.revision {
		r.revision = revision
		r.revised.notify()
	}
}

// StoreConfiguration exists so that raft can snapshot just after a change of members.
func (r *replica) StoreConfiguration(uint64, raft.Configuration) { r.consensus.transport.PushCommit() }

// nextTick returns the machine time at which the leader must write an entry, if any.
func (r *replica) nextTick() (due command.Millis, pending bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tickDue = math.MaxInt64
	due, pending = r.machine.NextDeadline()
	if pending {
		r.tickDue = min(due, r.machine.Now()+command.Millis(idleTickInterval.Milliseconds()))
	}
	return r.tickDue, pending
}

func (r *replica) endEpoch(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endEpochLocked(cause)
}

func (r *replica) endEpochLocked(cause error) {
	e := r.epoch.Swap(nil)
	if e == nil {
		return
	}
	if r.stopping.Load() {
		cause = errStopping
	} else if r.ctx.Err() == nil {
		r.log.Warn("closing this node's client connections", "reason", cause)
	}
	e.end(cause)
	r.consensus.changed.notify()
}

// Snapshot implements raft.FSM.
func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken {
		return nil, context.Cause(r.ctx)
	}
	return snapshot{r.capture(), r.Pin()}, nil
}

// snapshot pins the store, because listing its live bytes reads some of them.
type snapshot struct {
	state *fsm.Snapshot
	unpin func()
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	err := store.WriteSnapshot(sink, s.state.Encode, func(yield func(store.Extent) bool) {
		for extent := range s.state.Live() {
			if !yield(store.Extent(extent)) {
				return
			}
		}
	})
	return cmp.Or(err, s.state.Err()) // a live set that was cut short would free live bytes
}

func (s snapshot) Release() { s.unpin() }

// Restore implements raft.FSM. It skips effects, so it ends the node's epoch.
func (r *replica) Restore(stream io.ReadCloser) error {
	r.endEpoch(errRestored)
	machine, index, err := r.readSnapshot(stream)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.broken = true
		r.fail(fmt.Errorf("load the snapshot in %s: %w", r.config.DataDir, err))
		return err
	}
	r.endEpochLocked(errRestored)
	r.machine = machine
	r.advance(index)
	r.revised.notify()
	if r.consensus.admitted.Load() {
		r.installs.Add(1)
		r.log.Info("caught up by snapshot", "index", index)
	}
	return nil
}

func (r *replica) readSnapshot(stream io.Reader) (*fsm.Machine, uint64, error) {
	state, err := store.ReadSnapshotState(stream)
	if err != nil {
		return nil, 0, err
	}
	machine, err := fsm.Restore(state, r.process)
	return machine, r.snapshotIndex(), err
}
