// Package fsm applies committed commands to the broker's state and returns effects.
//
// The same log gives the same state on every node: time, names and limits all
// arrive in entries, and the order of a map never reaches state or effects.
//
// It may import queue, routing and the pure packages under internal. It never
// imports cluster, transport, hashicorp/raft, net, os, time or math/rand.
package fsm

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Reader is the machine's one view of the outside: the bytes of a stored
// message or of a stream's page, which are the same on every replica.
type Reader interface {
	Read(extent command.Extent) ([]byte, error)
}

// Machine is one replica of the broker's state. It is not safe for concurrent use.
type Machine struct {
	state      machineRecord
	epochs     catalog[*epoch] // the latest of each node, by node id
	open       map[command.EpochID]*epoch
	ending     []*epoch // have ended, and still have connections to close
	scheduler  scheduler
	users      catalog[*user]
	vhosts     catalog[*vhost]
	parameters parameters
	timers     timers
	totals     struct{ connections, channels, consumers, queues, exchanges, bindings, held, retrying int }
	paging     paging
	bounds     bounds
	audit      auditTrail

	// The vhosts that are at a quota, and those that have chores.
	blocked, changingPolicies, withRemovedBindings, deleting catalog[*vhost]

	stale []imaged // whose images are out of date

	bodies       Reader
	revision     uint64
	usersChanged uint64
	spareHeaders amqp.Table
	inflows      inflows
	contention   contention
	taps         []*command.Tap
	observer     struct {
		node  command.NodeID
		token uint64
		all   bool
	}

	// What follows lives for one entry at most.
	out                   []command.Effect
	confirming            *channel // has publishes whose Confirm is not yet in out
	budget, work, stepEnd int
	otherWork             vhostWork
	outcome               outcome // of the command that is being run
	progress              uint64  // its bookmark, if it takes several steps
	lags                  []Lag
	touched               []*queueState
	outdated              int // objects that have joined stale
	resized               []*vhost
	woken                 []*queueState // have gained a message or a consumer's credit
	router                router
	interceptions         interceptions
	traceCopies           []traceCopy
	mqttMessage           mqttMessage
	fault                 error
}

// machineRecord is the stored part of a Machine. Each type of state embeds such
// a record, and derives its other fields from the records on restore.
type machineRecord struct {
	ClusterID      string
	ClusterName    string
	MachineVersion uint32
	Size           int `cbor:",omitempty"`
	Index, Term    uint64
	Now, Wall      command.Millis
	TermStart      command.Millis // clocks that a failover could cheat restart here
	LastID         uint64         // of queues, exchanges, channels and consumers
	Churn          command.Churn
	Traffic        [command.QueueTypes]command.Counters
	Extensions     command.ExtensionCounts `cbor:",omitzero"`

	Drops          command.Drops  `cbor:",omitzero" since:"2"`
	Deaths         command.Deaths `cbor:",omitzero" since:"2"`
	ShortOfMemory  bool           `cbor:",omitzero" since:"2"`
	RetryPausedAt  command.Millis `cbor:",omitzero" since:"2"`
	NextTimersTurn string         `cbor:",omitzero" since:"2"` // the name of a vhost
	Upgrade        upgradeRecord  `cbor:",omitzero" since:"2"`
	Timeline       timeline       `cbor:",omitempty" since:"2"`
}

// bounds are the same on every machine. They are fields so that tests can reach them quickly.
type bounds struct {
	held         int    // delayed messages in one exchange
	pageRecords  uint64 // in a page of a stream
	pagesPerTick int    // full pages that are worth an entry
	redriveStep  uint64 // numbers that a redrive covers in one entry
	work         workBounds
}

// New returns the state before the first entry.
func New(bodies Reader) *Machine {
	return &Machine{
		bodies: bodies, open: map[command.EpochID]*epoch{}, timers: timers{newTimerList()}, paging: paging{queues: map[uint64]*queueState{}},
		bounds:    bounds{held: 10_000_000, pageRecords: 1024, pagesPerTick: 16, redriveStep: 512, work: defaultWorkBounds},
		scheduler: scheduler{byName: map[string]*vhostTurns{}},
	}
}

// Apply runs one entry and appends its effects to out. An error means that
// this replica cannot go on: the entry is unreadable, or a body is.
func (m *Machine) Apply(index, term uint64, entry []byte, out []command.Effect) ([]command.Effect, error) {
	header, err := command.ParseHeader(entry)
	if err != nil {
		return out, fmt.Errorf("entry %d: %w", index, err)
	}
	m.state.Index, m.state.Wall = index, header.Wall
	m.state.Now = max(m.state.Now, header.Now)
	if term != m.state.Term {
		m.state.Term, m.state.TermStart = term, m.state.Now
	}
	m.out, m.lags, m.budget, m.work = out, m.lags[:0], workPerEntry, workPerEntry
	m.applyEntry(header, entry)
	out, m.out = m.out, nil
	if m.fault != nil {
		return out, fmt.Errorf("entry %d: %w", index, m.fault)
	}
	return out, nil
}

func (m *Machine) applyEntry(header command.Header, entry []byte) {
	defer catchUnreadablePage(m.stop)
	if header.Epoch == 0 && m.has(workIsShared) {
		m.grant(workPerTick)
	}
	m.startStep()
	m.runTimersAround(header)

	// An entry that brings no work of its own is for the work that waits. A quiet client's is not.
	hasRoom := header.Epoch == 0
	scanner := command.NewScanner(entry)
	if header.Epoch == 0 {
		m.applyClusterCommands(&scanner)
		m.doChores()
	} else if e := m.open[header.Epoch]; e != nil && header.Sequence == e.Sequence+1 {
		e.Sequence++
		hasRoom = m.applyBatch(e, &scanner)
	}
	if hasRoom {
		m.serveBacklogs(header.Epoch == 0)
	}
	m.runTimersAround(header)
	m.sendTraceCopies()
	m.ageInflows()
	m.markTime()
	m.flushConfirm()
	m.noteChanges()
	m.renewSomeImages()
	m.stop(scanner.Err())
}

func (m *Machine) applyClusterCommands(s *command.Scanner) {
	for m.fault == nil && s.Next() {
		if s.Op == command.OpStorePage {
			m.storePage(s)
			continue
		}
		m.applyToCluster(m.decode(s))
		m.dispatchWoken()
	}
}

func (m *Machine) stop(err error) {
	if m.fault == nil {
		m.fault = err
	}
}

func (m *Machine) newID() uint64 {
	m.state.LastID++
	return m.state.LastID
}

// Observe limits effects to the epoch that a node opens with token. State does
// not depend on it.
func (m *Machine) Observe(node command.NodeID, token uint64) {
	m.observer.node, m.observer.token = node, token
	for e := range m.epochs.all() {
		e.observed = m.observes(e)
	}
}

func (m *Machine) observes(e *epoch) bool {
	return m.observer.all || e.Node == m.observer.node && e.Token == m.observer.token
}

// Epoch returns a node's latest epoch, open or ended.
func (m *Machine) Epoch(node command.NodeID) (command.EpochInfo, bool) {
	e := m.epochs.get(string(node))
	if e == nil {
		return command.EpochInfo{}, false
	}
	return e.EpochInfo, true
}

// Founded tells whether a Found has been applied.
func (m *Machine) Founded() bool { return m.state.MachineVersion != 0 }

// Version is the machine version in force, or 0 before a Found.
func (m *Machine) Version() uint32 { return m.state.MachineVersion }

// Index is that of the last entry applied.
func (m *Machine) Index() uint64 { return m.state.Index }

// Term is the Raft term of that entry.
func (m *Machine) Term() uint64 { return m.state.Term }

// Now is the machine time of the last entry.
func (m *Machine) Now() command.Millis { return m.state.Now }

// Wall is the wall time of the last entry.
func (m *Machine) Wall() command.Millis { return m.state.Wall }

// Revision moves whenever alarms, topology, access, policies or parameters
// change. It is local to this Machine.
func (m *Machine) Revision() uint64 { return m.revision }
