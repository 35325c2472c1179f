// Package memorybroker is a cluster of one for the tests of front ends. It has
// the real state machine, a log in memory, and ways to hold up or fail each step.
package memorybroker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

// maxPendingSections of a Broker make Submit wait.
const maxPendingSections = 4

// Broker implements command.Broker. Its only user is guest.
type Broker struct {
	t                      testing.TB
	epoch                  command.EpochID
	RefuseAttaches         atomic.Int32  // this many fail before one succeeds
	InForce                atomic.Uint32 // the machine version that sessions are told
	Pins                   atomic.Int32
	FailReads, FailSubmits atomic.Bool
	SubmitLock             sync.RWMutex // locked by a test, it holds up every Submit

	logMu sync.Mutex
	log   [][]byte

	applyMu  sync.Mutex
	machine  *fsm.Machine
	sequence uint64
	changed  chan struct{}

	mu             sync.Mutex
	moved          *sync.Cond
	pending        []section
	paused, closed bool
	sinks          map[command.ConnectionID]command.Sink
	lastConnection command.ConnectionID
}

type section struct {
	connection command.ConnectionID
	commands   []byte
}

// New starts a broker that stops with the test.
func New(t testing.TB) *Broker {
	b := &Broker{t: t, changed: make(chan struct{}), sinks: map[command.ConnectionID]command.Sink{}}
	b.InForce.Store(command.MachineVersion)
	b.moved = sync.NewCond(&b.mu)
	b.machine = fsm.New(b)
	b.machine.Observe("n", 1)
	b.ApplyToCluster(command.Found{ClusterID: "id", ClusterName: "burrow", MachineVersion: command.MachineVersion, User: command.User{Name: "guest"}})
	b.ApplyToCluster(command.OpenEpoch{Node: "n", NodeName: "n", Token: 1, Limits: command.DefaultLimits()})
	epoch, _ := b.machine.Epoch("n")
	b.epoch = epoch.ID
	var applier sync.WaitGroup
	applier.Go(b.run)
	t.Cleanup(func() {
		b.change(func() { b.closed = true })
		applier.Wait()
	})
	return b
}

func (b *Broker) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	b.moved.Broadcast()
}

func (b *Broker) run() {
	for closed := false; !closed; {
		var batch []section
		b.change(func() {
			for !b.closed && (b.paused || len(b.pending) == 0) {
				b.moved.Wait()
			}
			batch, b.pending, closed = b.pending, nil, b.closed
		})
		b.applyBatch(batch...)
	}
}

func (b *Broker) applyBatch(batch ...section) {
	b.applyMu.Lock()
	defer b.applyMu.Unlock()
	b.sequence++
	entry := command.AppendHeader(nil, b.epoch, b.sequence)
	for _, s := range batch {
		entry = command.AppendSection(entry, s.connection, s.commands)
	}
	b.apply(entry)
	b.finishDueWork()
}

// finishDueWork ticks as a leader does, for the work that an entry's budget left over. Time stands still.
func (b *Broker) finishDueWork() {
	for !b.t.Failed() {
		if due, pending := b.machine.NextDeadline(); !pending || due > b.machine.Now() {
			return
		}
		b.apply(b.machine.Tick())
	}
}

func (b *Broker) ApplyToCluster(c command.Command) {
	b.applyMu.Lock()
	defer b.applyMu.Unlock()
	b.apply(command.ClusterEntry(c))
}

func (b *Broker) apply(entry []byte) {
	command.Stamp(entry, 1, 1) // at time zero no timer can be due, and no dead letter leaves
	b.logMu.Lock()
	b.log = append(b.log, entry)
	index := uint64(len(b.log))
	b.logMu.Unlock()
	revision := b.machine.Revision()
	effects, err := b.machine.Apply(index, 1, entry, nil)
	if err != nil {
		b.t.Error(err)
	}
	for len(effects) > 0 {
		n := 1
		for n < len(effects) && effects[n].Connection == effects[0].Connection {
			n++
		}
		var sink command.Sink
		b.change(func() { sink = b.sinks[effects[0].Connection] })
		if sink != nil {
			sink.Handle(effects[:n])
		}
		effects = effects[n:]
	}
	if b.machine.Revision() != revision {
		close(b.changed)
		b.changed = make(chan struct{})
	}
}

// Pause stops applying until Resume.
func (b *Broker) Pause()  { b.change(func() { b.paused = true }) }
func (b *Broker) Resume() { b.change(func() { b.paused = false }) }

func (b *Broker) Administer(c command.Command) {
	var buffer command.Buffer
	buffer.Add(0, c)
	b.applyBatch(section{connection: 1 << 40, commands: buffer.Bytes()})
}

func (b *Broker) SetAlarm(raised bool) {
	b.ApplyToCluster(command.SetAlarm{Epoch: b.epoch, Resource: command.Disk, Raised: raised})
}

func (b *Broker) EndEpoch() {
	var sinks map[command.ConnectionID]command.Sink
	b.change(func() { sinks, b.sinks = b.sinks, map[command.ConnectionID]command.Sink{} })
	b.ApplyToCluster(command.EndEpoch{Epoch: b.epoch})
	for _, sink := range sinks {
		sink.Ended(command.ErrUnavailable)
	}
}

// Proposed tells whether a command of the kind waits to be applied.
func (b *Broker) Proposed(op command.Op) (found bool) {
	b.change(func() {
		for _, s := range b.pending {
			scanner := command.NewScanner(command.AppendSection(command.AppendHeader(nil, 0, 0), s.connection, s.commands))
			for scanner.Next() {
				found = found || scanner.Op == op
			}
		}
	})
	return found
}

func (b *Broker) Connections() (count int) {
	b.Query(func(view command.View) { count = view.Cluster().Connections })
	return count
}

// Depth is that of a queue in the vhost "/".
func (b *Broker) Depth(queue string) (depth command.Depth) {
	b.Query(func(view command.View) {
		info, _ := view.Queue("/", queue)
		depth = info.Depth
	})
	return depth
}

func (b *Broker) Attach(sink command.Sink) (command.Session, error) {
	if b.RefuseAttaches.Add(-1) >= 0 {
		return nil, command.ErrUnavailable
	}
	s := &memorySession{broker: b}
	b.change(func() {
		b.lastConnection++
		s.id, b.sinks[b.lastConnection] = b.lastConnection, sink
	})
	return s, nil
}

func (b *Broker) Read(extent command.Extent) ([]byte, error) {
	b.logMu.Lock()
	defer b.logMu.Unlock()
	if b.FailReads.Load() {
		return nil, errors.New("bad checksum")
	}
	return b.log[extent.Index-1][extent.Offset:][:extent.Length:extent.Length], nil
}

func (b *Broker) NewReader() command.BodyReader { return &reusingReader{broker: b} }
func (b *Broker) CatchUp(context.Context) error { return nil }

func (b *Broker) Pin() (release func()) {
	b.Pins.Add(1)
	return func() { b.Pins.Add(-1) }
}

func (b *Broker) Query(read func(command.View)) {
	b.applyMu.Lock()
	defer b.applyMu.Unlock()
	read(b.machine.View())
}

func (b *Broker) Changed() <-chan struct{} {
	b.applyMu.Lock()
	defer b.applyMu.Unlock()
	return b.changed
}

// reusingReader spoils what it returned last, as the real one may.
type reusingReader struct {
	broker *Broker
	buffer []byte
}

func (r *reusingReader) Read(extent command.Extent) ([]byte, error) {
	stored, err := r.broker.Read(extent)
	clear(r.buffer)
	r.buffer = append(r.buffer[:0], stored...)
	return r.buffer, err
}

func (r *reusingReader) Release() { clear(r.buffer) }

type memorySession struct {
	broker *Broker
	id     command.ConnectionID
}

func (s *memorySession) Epoch() command.EpochID           { return s.broker.epoch }
func (s *memorySession) Connection() command.ConnectionID { return s.id }
func (s *memorySession) MachineVersion() uint32           { return s.broker.InForce.Load() }
func (s *memorySession) Detach()                          { s.broker.change(func() { delete(s.broker.sinks, s.id) }) }

func (s *memorySession) Submit(_ context.Context, commands *command.Buffer) error {
	b := s.broker
	if b.FailSubmits.Load() {
		return command.ErrUnavailable
	}
	b.SubmitLock.RLock()
	defer b.SubmitLock.RUnlock()
	b.change(func() {
		for len(b.pending) >= maxPendingSections && !b.paused {
			b.moved.Wait()
		}
	})
	s.Post(commands)
	return nil
}

func (s *memorySession) Post(commands *command.Buffer) {
	encoded := append([]byte{}, commands.Bytes()...)
	commands.Reset()
	if err := checkSizes(encoded); err != nil {
		s.broker.t.Error(err)
	}
	s.broker.change(func() { s.broker.pending = append(s.broker.pending, section{s.id, encoded}) })
}

func checkSizes(commands []byte) error {
	if len(commands) > command.MaxSubmitBytes {
		return fmt.Errorf("%d bytes were submitted at once", len(commands))
	}
	for s := command.NewScanner(command.AppendSection(command.AppendHeader(nil, 0, 0), 0, commands)); s.Next(); {
		envelope := command.Envelope{Body: s.Payload}
		if s.Op == command.OpPublish {
			if err := envelope.Parse(s.Payload[1:]); err != nil {
				return err
			}
		}
		if s.Op <= command.OpStage && len(envelope.Body) > command.MaxChunkBytes {
			return fmt.Errorf("a chunk has %d bytes", len(envelope.Body))
		}
	}
	return nil
}
