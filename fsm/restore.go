package fsm

import (
	"fmt"
	"io"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// restorer rebuilds a machine, and resolves the ids by which its records refer
// to one another.
type restorer struct {
	*Machine
	in        *wire.StreamReader
	queues    map[uint64]*queueState
	consumers map[uint64]*consumer
	turns     map[uint64]turns // by queue

	// These stand in for every deleted queue, and every cancelled consumer.
	goneQueue    *queueState
	goneConsumer *consumer
}

// Restore reads what Snapshot.Encode wrote.
func Restore(from io.Reader, bodies Reader) (*Machine, error) {
	r := restorer{
		Machine: New(bodies), in: wire.NewStreamReader(from), goneQueue: &queueState{deleted: true}, goneConsumer: &consumer{cancelled: true},
		queues: map[uint64]*queueState{}, consumers: map[uint64]*consumer{}, turns: map[uint64]turns{},
	}
	if version := r.in.Uint(); r.in.Err() == nil && (version == 0 || version > SnapshotVersion) {
		return nil, fmt.Errorf("the snapshot has format %d, but this build reads formats up to %d", version, SnapshotVersion)
	}
	var head snapshotHead
	r.in.Record(&head)
	if version := head.Machine.MachineVersion; version > command.MachineVersion {
		return nil, fmt.Errorf("the snapshot has machine version %d, but this build supports up to %d", version, command.MachineVersion)
	}
	r.state, r.audit = head.Machine, head.Audit
	for _, record := range head.Users {
		r.users.put(record.Name, &user{userRecord: record})
	}
	restoreEach(&r, head.Parameters, r.putParameter)
	r.in.Each(r.vhost)
	r.in.Each(r.epoch)
	if r.has(secondSnapshotFormat) {
		r.in.Each(r.backlog)
	}
	r.link()
	if err := r.in.End(); err != nil {
		return nil, fmt.Errorf("read the snapshot: %w", err)
	}
	r.noteChanges()
	r.renewAllImages()
	return r.Machine, nil
}

func restoreEach[R any](r *restorer, records []R, put func(R) (bool, *amqp.Error)) {
	for _, record := range records {
		if _, err := put(record); err != nil {
			r.in.Fail(err)
		}
	}
}

func (r *restorer) require(ok bool, what string) bool {
	if !ok {
		r.in.Fail(fmt.Errorf("it refers to %s that it does not hold", what))
	}
	return r.in.Err() == nil
}

func (r *restorer) vhost() {
	var head vhostHead
	r.in.Record(&head)
	v := r.addVHost(head.VHost)
	restoreEach(r, head.Permissions, r.putPermission)
	restoreEach(r, head.TopicPermissions, r.putTopicPermission)
	for _, record := range head.Policies {
		v.policies.put(policyKey(record.Name, record.Operator), r.policy(record))
	}
	for _, record := range v.PolicyChange.Old {
		v.oldPolicy = r.policy(record)
	}
	if v.PolicyChange.Key != "" {
		r.changingPolicies.put(v.Name, v)
	}
	if v.Deletion.Begun {
		r.deleting.put(v.Name, v)
	}
	r.noteBlocked(v)
	r.restoreTimer(v.Usage.TimerID, &v.Usage.Due, v)
	restoreEach(r, head.Parameters, r.putParameter)
	for _, l := range head.Links {
		v.links.put(l.Key, &l)
	}
	r.in.Each(func() {
		var record exchangeRecord
		r.in.Record(&record)
		if x := r.addExchange(v, record); r.require(x.index != nil, "an exchange type") && record.Intercepts {
			r.interceptor(x)
		}
	})
	r.mqtt(v)
	r.in.Each(func() { r.queue(v) })
	r.in.Each(func() {
		var info command.BindingInfo
		r.in.Record(&info)
		b := newBinding(info)
		if source, target, err := v.ends(b); r.require(err == nil, "an end of a binding") {
			r.addBinding(b, source, target)
		}
	})
}

// policy checks nothing, since what an old version accepted must still load.
func (r *restorer) policy(record policyRecord) *policy {
	compiled, err := compilePattern(record.Pattern)
	r.require(err == nil, "a policy's pattern")
	return &policy{record, compiled}
}

func (r *restorer) queue(v *vhost) {
	var record queueRecord
	var order turns
	r.in.Record(&record)
	r.in.Record(&order)
	if !r.require(record.Type < command.QueueTypes, "a queue type") {
		return
	}
	q := r.addQueue(v, record)
	q.ready.Decode(r.in)
	if r.has(secondSnapshotFormat) {
		q.ready.DecodePaging(r.in, r.bodies)
	}
	q.dead.Decode(r.in)
	if record.HasFeatures {
		r.features(q)
	}
	r.queues[q.ID] = q
	if len(order.Rotation) > 0 || order.Active != 0 {
		r.turns[q.ID] = order
	}
	r.restoreTimer(q.ID, &q.Due, q)
}

func (r *restorer) restoreTimer(id uint64, due *command.Millis, owner any) {
	if *due != 0 {
		r.timers.move(id, due, *due, owner)
	}
}

func (r *restorer) epoch() {
	var record epochRecord
	r.in.Record(&record)
	e := r.addEpoch(record)
	r.in.Each(func() {
		var image connectionImage
		r.in.Record(&image)
		conn := newConnection(e, image.Connection)
		if !r.require(conn.Failed || r.identify(conn) == nil, "a connection's vhost or user") {
			return
		}
		r.addConnection(conn)
		r.restoreTimer(conn.Expiry.ID, &conn.Expiry.Due, conn)
		for i := range image.Channels {
			r.channel(conn, &image.Channels[i])
		}
	})
	if !e.Open && e.connections.len() > 0 {
		r.ending = append(r.ending, e)
		slices.SortFunc(r.ending, byEpochID)
	}
}

func (r *restorer) channel(conn *connection, image *channelImage) {
	ch := r.addChannel(conn, image.Channel)
	r.restoreTimer(ch.ID, &ch.Due, ch)
	for _, record := range image.Consumers {
		if q := r.queues[record.Queue]; r.require(q != nil, "a consumer's queue") {
			r.consumers[record.ID] = r.addConsumer(ch, q, record)
		}
	}
	for _, id := range image.Waiting {
		if c := r.consumers[id]; r.require(c != nil, "a waiting consumer") {
			c.waitForChannel()
		}
	}
	for _, id := range ch.Holding {
		if q := r.queues[id]; q != nil {
			ch.holdQueue(q)
		}
	}
	r.deliveries(image.Unacked, func(tag command.DeliveryTag, d delivery) {
		*ch.unacked.Add(tag) = d
		d.count(ch, 1)
	})
	r.deliveries(image.Unwritten, func(tag command.DeliveryTag, d delivery) { *ch.unwritten.Add(tag) = d })
}

// link gives queues what had to wait for the connections: owners and turns.
func (r *restorer) link() {
	for v := range r.vhosts.all() {
		r.linkMQTT(v)
		for q := range v.queues.all() {
			r.own(q)
			order := r.turns[q.ID]
			q.active = r.consumers[order.Active]
			for _, id := range order.Rotation {
				if c := r.consumers[id]; r.require(c != nil, "a consumer in a rotation") {
					q.rotation.Join(&c.turn, c.Priority)
				}
			}
		}
	}
}
