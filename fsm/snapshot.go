package fsm

import (
	"crypto/sha256"
	"io"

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
	head   snapshotHead
	epochs []epochImage
	vhosts []vhostImage
	bodies Reader // of streams' pages
	fault  error
}

type snapshotHead struct {
	Machine    machineRecord
	Users      []userRecord
	Parameters []command.Parameter
}

type vhostImage struct {
	head      vhostHead
	exchanges []exchangeImage
	queues    []queueImage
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

type queueImage struct {
	record queueRecord
	*queueContents
}

// queueContents is apart so that idle queues can share one, because the log waits while a snapshot is taken.
type queueContents struct {
	ready    queue.Ready
	dead     queue.List
	turns    turns
	features *features
}

var noContents queueContents

// turns is the order of a queue's consumers, by their ids.
type turns struct {
	Rotation []uint64 `cbor:",omitempty"`
	Active   uint64   `cbor:",omitempty"`
}

type epochImage struct {
	record      epochRecord
	connections []connectionImage
}

type connectionImage struct {
	Connection connectionRecord
	Channels   []channelImage
}

type channelImage struct {
	Channel            channelRecord
	Consumers          []consumerRecord
	Waiting            []uint64
	Unacked, Unwritten []deliveryImage
}

type deliveryImage struct {
	Tag      command.DeliveryTag
	Item     queue.Item
	Queue    uint64 // 0 if it was deleted
	Consumed bool   // not got
	Consumer uint64 // 0 if it was cancelled
	At       command.Millis
	Timeout  command.Millis
	InTx     bool
}

// Snapshot captures the state.
func (m *Machine) Snapshot() *Snapshot {
	return &Snapshot{
		head: snapshotHead{
			Machine:    m.state,
			Users:      listOf(&m.users, func(u *user) userRecord { return u.userRecord }),
			Parameters: listParameters(&m.parameters),
		},
		epochs: listOf(&m.epochs, (*epoch).image),
		vhosts: listOf(&m.vhosts, m.vhostImage),
		bodies: m.bodies,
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
		queues:    listOf(&v.queues, (*queueState).image),
		bindings:  v.bindings.bySource.Clone(),
	}
}

func (q *queueState) image() queueImage {
	if q.ready.Len()+q.dead.Len()+len(q.consumers) == 0 && q.active == nil && q.features == nil {
		return queueImage{q.queueRecord, &noContents}
	}
	contents := &queueContents{ready: q.ready.Freeze(), dead: q.dead.Freeze(), features: q.features.freeze()}
	if len(q.consumers) > 0 {
		contents.turns.Rotation = idsInTurn(&q.rotation)
	}
	if q.active != nil {
		contents.turns.Active = q.active.ID
	}
	return queueImage{q.queueRecord, contents}
}

func idsInTurn(r *queue.Rotation[*consumer]) (ids []uint64) {
	for c := range r.All() {
		ids = append(ids, c.ID)
	}
	return ids
}

func (e *epoch) image() epochImage {
	image := epochImage{record: e.epochRecord}
	for _, conn := range inOrder(e.connections) {
		c := connectionImage{Connection: conn.connectionRecord}
		for _, ch := range inOrder(conn.channels) {
			c.Channels = append(c.Channels, ch.image())
		}
		image.connections = append(image.connections, c)
	}
	return image
}

func (ch *channel) image() channelImage {
	image := channelImage{
		Channel: ch.channelRecord, Waiting: idsInTurn(&ch.waiting),
		Unacked: deliveryImages(&ch.unacked), Unwritten: deliveryImages(&ch.unwritten),
	}
	for _, c := range inOrder(ch.consumers) {
		image.Consumers = append(image.Consumers, c.consumerRecord)
	}
	return image
}

func deliveryImages(ledger *queue.Ledger[delivery]) []deliveryImage {
	images := make([]deliveryImage, 0, ledger.Len())
	for e := range ledger.All() {
		d := &e.Delivery
		image := deliveryImage{Tag: e.Tag, Item: d.item, Consumed: d.consumer != nil, At: d.at, Timeout: d.timeout, InTx: d.inTx}
		if !d.queue.deleted {
			image.Queue = d.queue.ID
		}
		if d.consumer != nil && !d.consumer.cancelled {
			image.Consumer = d.consumer.ID
		}
		images = append(images, image)
	}
	return images
}

// Encode writes the state, with references in place of bodies. Replicas at the
// same index write the same bytes.
func (s *Snapshot) Encode(out io.Writer) error {
	w := wire.NewStreamWriter(out)
	w.Uint(s.head.Machine.snapshotFormat())
	w.Record(s.head)
	w.Uint(uint64(len(s.vhosts)))
	for i := range s.vhosts {
		s.vhosts[i].encode(w, &s.head.Machine)
	}
	w.Uint(uint64(len(s.epochs)))
	for _, e := range s.epochs {
		w.Record(e.record)
		encodeRecords(w, e.connections)
	}
	return w.Flush()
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
	w.Uint(uint64(len(v.queues)))
	for i := range v.queues {
		q := &v.queues[i]
		w.Record(&q.record)
		w.Record(&q.turns)
		q.ready.Encode(w)
		q.dead.Encode(w)
		if q.features != nil {
			q.features.encode(w, machine)
		}
	}
	w.Uint(uint64(v.bindings.Len()))
	v.bindings.Ascend(func(b *binding) bool {
		w.Record(&b.BindingInfo)
		return true
	})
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
