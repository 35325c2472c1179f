package fsm

import (
	"fmt"
	"maps"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const maxVHosts = 10_000

// vhost shares nothing with the others but users.
type vhost struct {
	vhostRecord
	machine          *machineRecord // for the version in force
	exchanges        catalog[*exchange]
	queues           catalog[*queueState]
	queuesByID       map[uint64]*queueState
	bindings         bindings
	permissions      catalog[*permission]      // by user
	topicPermissions catalog[*topicPermission] // by user and exchange
	policies         catalog[*policy]          // by policyKey
	parameters       parameters
	links            catalog[*link]

	listedQueues, connections int
}

type vhostRecord struct {
	command.VHost
	Quotas   quotas
	Counters command.Counters
	Drops    command.Drops `cbor:",omitzero" since:"2"`
}

// quotas is replaced on each change, so snapshots and views share it.
type quotas map[command.Quota]int64

func (qs quotas) reached(quota command.Quota, used int) (limit int64, reached bool) {
	limit, set := qs[quota]
	return limit, set && int64(used) >= limit
}

var predeclared = []command.Exchange{
	{Name: "", Type: "direct", Durable: true},
	{Name: "amq.direct", Type: "direct", Durable: true},
	{Name: "amq.fanout", Type: "fanout", Durable: true},
	{Name: "amq.headers", Type: "headers", Durable: true},
	{Name: "amq.match", Type: "headers", Durable: true},
	{Name: "amq.rabbitmq.trace", Type: "topic", Durable: true, Internal: true},
	{Name: "amq.topic", Type: "topic", Durable: true},
}

// queue finds a queue that clients may name.
func (v *vhost) queue(name string) *queueState {
	if q := v.queues.get(name); q != nil && !q.Reply {
		return q
	}
	return nil
}

func (m *Machine) findVHost(name string) (*vhost, *amqp.Error) {
	if v := m.vhosts.get(name); v != nil {
		return v, nil
	}
	return nil, amqp.ChannelError(amqp.NotFound, "no vhost '%s'", name)
}

func (m *Machine) putVHost(c command.PutVHost) (existed bool, err *amqp.Error) {
	if err := checkName("vhost", c.Name); err != nil {
		return false, err
	}
	if _, known := queueType(c.DefaultQueueType); !known && c.DefaultQueueType != "" {
		return false, amqp.ChannelError(amqp.PreconditionFailed, "unknown default queue type '%s'", c.DefaultQueueType)
	}
	if v := m.vhosts.get(c.Name); v != nil {
		v.VHost = c.VHost
		return true, nil
	}
	if m.vhosts.len() >= maxVHosts {
		return false, tooMany("vhosts", maxVHosts)
	}
	m.createVHost(c)
	return false, nil
}

func (m *Machine) createVHost(c command.PutVHost) {
	v := m.addVHost(vhostRecord{VHost: c.VHost})
	for _, x := range predeclared {
		m.addExchange(v, exchangeRecord{Exchange: x})
	}
	if m.users.get(c.Creator) != nil {
		v.permissions.put(c.Creator, fullPermission(v.Name, c.Creator))
	}
}

func (m *Machine) addVHost(record vhostRecord) *vhost {
	v := &vhost{vhostRecord: record, machine: &m.state, queuesByID: map[uint64]*queueState{}, bindings: newBindings()}
	m.vhosts.put(v.Name, v)
	return v
}

func (m *Machine) deleteVHost(name string) (existed bool, err *amqp.Error) {
	v := m.vhosts.get(name)
	if v == nil {
		return false, nil
	}
	if v.Protected {
		return true, amqp.ChannelError(amqp.PreconditionFailed, "vhost '%s' is protected from deletion", name)
	}
	m.disconnect(fmt.Sprintf("vhost '%s' is deleted", name), func(conn *connection) bool { return conn.vhost == v })
	for q := range v.queues.all() {
		m.dropFromVHost(v, command.DropDeleted, q.held())
		q.deleted = true
		m.timers.clear(q.ID, &q.Due)
		m.dropFeatures(q)
	}
	for x := range v.exchanges.all() {
		m.dropInterceptor(x)
	}
	m.state.Churn.QueuesDeleted += uint64(v.listedQueues)
	m.totals.queues -= v.listedQueues
	m.totals.exchanges -= v.exchanges.len()
	m.totals.bindings -= v.bindings.bySource.Len()
	return m.vhosts.remove(name), nil
}

func (m *Machine) setLimit(c command.SetLimit) (existed bool, err *amqp.Error) {
	var current *quotas
	own := command.MaxQueues
	if c.OfUser {
		u, err := m.findUser(c.Name)
		if err != nil {
			return false, err
		}
		current, own = &u.Quotas, command.MaxChannels
	} else {
		v, err := m.findVHost(c.Name)
		if err != nil {
			return false, err
		}
		current = &v.Quotas
	}
	if c.Quota != command.MaxConnections && c.Quota != own {
		return false, amqp.ChannelError(amqp.PreconditionFailed, "unknown limit '%s': expected %s or %s", c.Quota, command.MaxConnections, own)
	}
	_, existed = (*current)[c.Quota]
	changed := quotas{}
	maps.Copy(changed, *current)
	changed[c.Quota] = c.Value
	if c.Value < 0 {
		delete(changed, c.Quota)
	}
	*current = changed
	return existed, nil
}
