package fsm

import (
	"crypto/sha256"
	"io"
	"slices"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// SnapshotVersion is the newest format. Encode writes that of the machine version in force.
const SnapshotVersion = 2

func (s *machineRecord) snapshotFormat() uint64 {
	if s.has(secondSnapshotFormat) {
		return 2
	}
	return 1
}

// Snapshot is the state at one index. Taking it copies only the small mutable
// parts, and any goroutine may then read it.
type Snapshot struct {
	head     snapshotHead
	epochs   []epochImage
	vhosts   []vhostImage
	backlogs []backlogImage
	bodies   Reader // of streams' pages
	fault    error

	// Rest, if it is set, is called between the small steps of Encode, Hash and Live. It may sleep.
	Rest func()
}

type snapshotHead struct {
	Machine    machineRecord
	Users      []userRecord
	Parameters []command.Parameter
	Audit      auditTrail `cbor:",omitzero" since:"2"`
}

type vhostImage struct {
	head      vhostHead
	exchanges []exchangeImage
	mqtt      *mqttImage
	queues    *btree.BTreeG[*queueImage]
	sweeps    []bindingSweep // of what has been deleted, and may still be in bindings
	bindings  *btree.BTreeG[*binding]
}

type vhostHead struct {
	VHost            vhostRecord
	Permissions      []command.Permission
	TopicPermissions []command.TopicPermission
	Policies         []policyRecord
	Parameters       []command.Parameter
	Links            []link `cbor:",omitempty"`
}

type exchangeImage struct {
	record      exchangeRecord
	interceptor *interceptor
}

type epochImage struct {
	record      epochRecord
	connections []frozenConnection
}

type frozenConnection struct {
	record   connectionRecord
	channels []frozenChannel
}

type frozenChannel struct {
	image              channelImage
	unacked, unwritten queue.Ledger[deliveryImage]
}

type connectionImage struct {
	Connection connectionRecord
	Channels   []channelImage
}

type channelImage struct {
	Channel            channelRecord
	Consumers          []consumerRecord
	Waiting            []uint64
	Unacked, Unwritten []deliveryImage // only in the first snapshot format
}

// Snapshot captures the state.
func (m *Machine) Snapshot() *Snapshot {
	m.renewAllImages()
	var replaced []epochImage
	for _, e := range m.ending {
		if m.epochs.get(string(e.Node)) != e {
			replaced = append(replaced, e.image())
		}
	}
	return &Snapshot{
		head: snapshotHead{
			Machine:    m.state,
			Users:      listOf(&m.users, func(u *user) userRecord { return u.userRecord }),
			Parameters: listParameters(&m.parameters),
			Audit:      m.audit.freeze(),
		},
		epochs:   append(replaced, listOf(&m.epochs, (*epoch).image)...),
		backlogs: m.scheduler.images(),
		vhosts:   listOf(&m.vhosts, m.vhostImage),
		bodies:   m.bodies,
	}
}

func (m *Machine) vhostImage(v *vhost) vhostImage {
	w := m.View()
	return vhostImage{
		head: vhostHead{
			VHost: v.vhostRecord, Permissions: w.Permissions(v.Name), TopicPermissions: w.TopicPermissions(v.Name),
			Policies: listOf(&v.policies, func(p *policy) policyRecord { return p.policyRecord }), Parameters: w.Parameters(v.Name), Links: listOf(&v.links, (*link).image),
		},
		exchanges: listOf(&v.exchanges, func(x *exchange) exchangeImage { return exchangeImage{x.exchangeRecord, x.interceptor.freeze()} }),
		mqtt:      v.mqtt.image(),
		queues:    v.images.Clone(),
		sweeps:    slices.Clone(v.sweeps),
		bindings:  v.bindings.bySource.Clone(),
	}
}

func idsInTurn(r *queue.Rotation[*consumer]) (ids []uint64) {
	for c := range r.All() {
		ids = append(ids, c.ID)
	}
	return ids
}

func (e *epoch) image() epochImage {
	return epochImage{e.epochRecord, listOf(&e.connections, (*connection).freeze)}
}

func (conn *connection) freeze() frozenConnection {
	frozen := frozenConnection{conn.connectionRecord, make([]frozenChannel, 0, len(conn.channels))}
	for _, ch := range inOrder(conn.channels) {
		frozen.channels = append(frozen.channels, frozenChannel{ch.image(), queue.Freeze(&ch.unacked, delivery.image), queue.Freeze(&ch.unwritten, delivery.image)})
	}
	return frozen
}

func (ch *channel) image() channelImage {
	image := channelImage{Channel: ch.channelRecord, Waiting: idsInTurn(&ch.waiting)}
	for _, c := range inOrder(ch.consumers) {
		image.Consumers = append(image.Consumers, c.consumerRecord)
	}
	return image
}

// Encode writes the state, with references in place of bodies. Replicas at the
// same index write the same bytes.
func (s *Snapshot) Encode(out io.Writer) error {
	w := wire.NewStreamWriter(restingWriter{out, s})
	w.Uint(s.head.Machine.snapshotFormat())
	w.Record(s.head)
	w.Uint(uint64(len(s.vhosts)))
	for i := range s.vhosts {
		s.vhosts[i].encode(w, &s.head.Machine)
	}
	w.Uint(uint64(len(s.epochs)))
	for _, e := range s.epochs {
		w.Record(e.record)
		w.Uint(uint64(len(e.connections)))
		for i := range e.connections {
			e.connections[i].encode(w, &s.head.Machine)
		}
	}
	if s.head.Machine.has(secondSnapshotFormat) {
		encodeRecords(w, s.backlogs)
	}
	return w.Flush()
}

func (s *Snapshot) rest() {
	if s.Rest != nil {
		s.Rest()
	}
}

type restingWriter struct {
	io.Writer
	snapshot *Snapshot
}

func (w restingWriter) Write(p []byte) (int, error) {
	w.snapshot.rest()
	return w.Writer.Write(p)
}

func (v *vhostImage) encode(w wire.StreamWriter, machine *machineRecord) {
	w.Record(v.head)
	w.Uint(uint64(len(v.exchanges)))
	for i := range v.exchanges {
		x := &v.exchanges[i]
		w.Record(&x.record)
		if x.interceptor != nil {
			x.interceptor.encode(w)
		}
	}
	v.mqtt.encode(w)
	w.Uint(uint64(v.queues.Len()))
	v.queues.Ascend(func(q *queueImage) bool {
		q.encode(w, machine)
		return true
	})
	v.encodeBindings(w)
}

func (q *queueImage) encode(w wire.StreamWriter, machine *machineRecord) {
	w.Bytes(q.encodedRecord())
	w.Bytes(q.turns)
	q.ready.Encode(w)
	if machine.has(secondSnapshotFormat) {
		q.ready.EncodePaging(w)
	}
	q.dead.Encode(w)
	if q.features != nil {
		q.features.encode(w, machine)
	}
}

func (v *vhostImage) encodeBindings(w wire.StreamWriter) {
	deleted := map[*destination]bool{}
	for _, sweep := range v.sweeps {
		deleted[sweep.deleted] = true
	}
	each := func(visit func(*binding)) {
		v.bindings.Ascend(func(b *binding) bool {
			if !deleted[b.target] && !deleted[&b.source.destination] {
				visit(b)
			}
			return true
		})
	}
	count := v.bindings.Len()
	if len(deleted) > 0 {
		count = 0
		each(func(*binding) { count++ })
	}
	w.Uint(uint64(count))
	each(func(b *binding) { w.Record(&b.BindingInfo) })
}

func encodeRecords[R any](w wire.StreamWriter, records []R) {
	w.Uint(uint64(len(records)))
	for i := range records {
		w.Record(&records[i])
	}
}

// Hash is equal on replicas that agree.
func (s *Snapshot) Hash() [sha256.Size]byte {
	hash := sha256.New()
	_ = s.Encode(hash) // a hash takes every write
	return [sha256.Size]byte(hash.Sum(nil))
}
