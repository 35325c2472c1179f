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

// Snapshot is the state at one index. Taking it copies the small parts and what
// has changed, and any goroutine may then read it.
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
	exchanges imageTree[string, exchangeImage]
	mqtt      *mqttImage
	queues    imageTree[string, queueImage]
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
		exchanges: v.exchangeImages.freeze(),
		mqtt:      v.mqtt.image(),
		queues:    v.queueImages.freeze(),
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
	for i := range s.epochs {
		s.epochs[i].encode(w, &s.head.Machine)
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
	w.Uint(uint64(v.exchanges.len()))
	for x := range v.exchanges.all() {
		x.encode(w)
	}
	v.mqtt.encode(w)
	w.Uint(uint64(v.queues.len()))
	for q := range v.queues.all() {
		q.encode(w, machine)
	}
	v.encodeBindings(w)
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
