package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const startOfTime = 1_800_000_000_000

// replica is a machine with a log. Like the real store, it keeps from before a
// restore only what the snapshot called live.
type replica struct {
	*Machine
	t         testing.TB
	log       map[uint64][]byte
	compacted uint64
	live      liveBytes

	// A later touch would hide one that an entry has left out.
	checksEachEntry bool
}

// storeGapBytes is how much the store keeps between two live extents.
const storeGapBytes = 64

// liveBytes has each entry's extents in order.
type liveBytes map[uint64][]command.Extent

// covers tells whether all of an extent is live, but for gaps of some size.
func (l liveBytes) covers(e command.Extent, gap uint32) bool {
	extents := l[e.Index]
	i := sort.Search(len(extents), func(i int) bool { return extents[i].Offset > e.Offset }) - 1
	if i < 0 {
		return false
	}
	end := extents[i].Offset + extents[i].Length
	for _, next := range extents[i+1:] {
		if end >= e.Offset+e.Length || next.Offset > end+gap {
			break
		}
		end = max(end, next.Offset+next.Length)
	}
	return end >= e.Offset+e.Length
}

func newReplica(t testing.TB) *replica {
	r := &replica{t: t, log: map[uint64][]byte{}}
	r.Machine = New(r)
	r.observer.all = true
	return r
}

func (r *replica) Read(e command.Extent) ([]byte, error) {
	if e.Index <= r.compacted && !r.live.covers(e, 0) {
		return nil, fmt.Errorf("%+v was reclaimed", e)
	}
	return r.log[e.Index][e.Offset : e.Offset+e.Length], nil
}

func (r *replica) NewReader() command.BodyReader { return nil }

func (r *replica) Pin() func() { return func() {} }

func (r *replica) apply(index, term uint64, entry []byte) []command.Effect {
	r.t.Helper()
	r.log[index] = entry
	effects, err := r.Apply(index, term, entry, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	if r.checksEachEntry {
		checkedSnapshot(r.t, r.Machine)
	}
	return effects
}

// restore replaces the machine by one read from a snapshot of it.
func (r *replica) restore(s *Snapshot) {
	r.t.Helper()
	var encoded bytes.Buffer
	if err := s.Encode(&encoded); err != nil {
		r.t.Fatal(err)
	}
	m, err := Restore(&encoded, r)
	if err != nil {
		r.t.Fatal(err)
	}
	if m.Snapshot().Hash() != s.Hash() {
		r.t.Fatal("a restored machine has another hash than its snapshot")
	}
	live := liveBytes{}
	for e := range s.Live() {
		if e.Index <= r.compacted && !r.live.covers(e, storeGapBytes) {
			r.t.Fatalf("%+v is live, and was reclaimed", e)
		}
		live[e.Index] = append(live[e.Index], e)
	}
	for _, extents := range live {
		slices.SortFunc(extents, func(a, b command.Extent) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	if err := s.Err(); err != nil {
		r.t.Fatal(err)
	}
	m.bounds = r.bounds
	r.Machine, r.compacted, r.live = m, m.Index(), live
	r.observer.all = true
	for _, e := range r.withConnections() {
		e.observed = true
	}
}

// leader numbers and stamps entries, as a cluster would.
type leader struct {
	index, term uint64
	now         command.Millis
	sequences   map[command.EpochID]uint64
	apply       func(index, term uint64, entry []byte) []command.Effect
}

func newLeader(apply func(index, term uint64, entry []byte) []command.Effect) *leader {
	return newLeaderAt(command.MachineVersion, apply)
}

func newLeaderAt(version uint32, apply func(index, term uint64, entry []byte) []command.Effect) *leader {
	l := &leader{term: 1, now: startOfTime, sequences: map[command.EpochID]uint64{}, apply: apply}
	l.commit(command.ClusterEntry(command.Found{ClusterID: "id", ClusterName: "name", MachineVersion: version, User: command.User{Name: "guest"}}))
	return l
}

func (l *leader) commit(entry []byte) []command.Effect {
	l.index++
	command.Stamp(entry, l.now, l.now)
	return l.apply(l.index, l.term, entry)
}

func (l *leader) openEpoch(node command.NodeID, replaces command.EpochID, limits command.Limits) command.EpochID {
	l.commit(command.ClusterEntry(command.OpenEpoch{Node: node, NodeName: string(node), Replaces: replaces, Limits: limits}))
	return command.EpochID(l.index)
}

func (l *leader) batch(epoch command.EpochID, connection command.ConnectionID, b *command.Buffer) []byte {
	l.sequences[epoch]++
	return command.AppendSection(command.AppendHeader(nil, epoch, l.sequences[epoch]), connection, b.Bytes())
}

// client is one open channel on a machine of its own.
type client struct {
	*replica
	*leader
	epoch  command.EpochID
	buffer command.Buffer
}

func newClient(t testing.TB, limits command.Limits) *client {
	c := &client{replica: newReplica(t)}
	c.leader = newLeader(c.replica.apply)
	c.epoch = c.openEpoch("a", 0, limits)
	c.buffer.AddNoWait(0, command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}})
	c.must(command.OpenChannel{Number: 1})
	return c
}

func (c *client) flush() []command.Effect {
	entry := c.batch(c.epoch, 1, &c.buffer)
	c.buffer.Reset()
	effects := c.commit(entry)
	for len(c.scheduler.vhosts) > 0 {
		effects = append(effects, c.commit(c.Tick())...)
	}
	return effects
}

// do returns the first error that the commands, or those buffered before, meet.
func (c *client) do(commands ...command.Command) *amqp.Error {
	for _, each := range commands {
		c.buffer.Add(1, each)
	}
	for _, effect := range c.flush() {
		if effect.Reply != nil && effect.Reply.Err != nil {
			return effect.Reply.Err
		}
	}
	return nil
}

func (c *client) must(commands ...command.Command) {
	c.t.Helper()
	if err := c.do(commands...); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) send(exchange, key string, body []byte) {
	c.buffer.Publish(1, 0, &command.Envelope{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: []byte{0, 0}, Body: body})
}

func declare(name string, arguments amqp.Table) command.DeclareQueue {
	return command.DeclareQueue{Queue: command.Queue{Name: name, Durable: true, Arguments: arguments}}
}
