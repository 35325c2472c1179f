package fsm

import (
	"cmp"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const maxVHosts = 10_000

// vhost shares nothing with the others but users.
type vhost struct {
	vhostRecord
	machine          *Machine
	exchanges        catalog[*exchange]
	queues           catalog[*queueState]
	queuesByID       map[uint64]*queueState
	bindings         bindings
	permissions      catalog[*permission]      // by user
	topicPermissions catalog[*topicPermission] // by user and exchange
	policies         catalog[*policy]          // by policyKey
	parameters       parameters
	links            catalog[*link]
	mqtt             *mqttState // nil unless HasMQTT

	internalConsumers sortedMap[uint64, *consumer]

	queueImages    imageTree[string, queueImage]
	exchangeImages imageTree[string, exchangeImage]

	sweeps    []bindingSweep
	timers    timerList
	oldPolicy *policy // while PolicyChange replaces one

	listedQueues, listedConsumers int
	connections, channels         int
	storedBytes                   int64
	publishRate                   int64 // 0 for any
	work                          vhostWork
	caughtUpIn                    uint64 // the last entry that ran its timers ahead of a command
	resized                       bool
}

type vhostRecord struct {
	command.VHost
	Quotas   quotas
	Counters command.Counters
	Drops    command.Drops `cbor:",omitzero" since:"2"`

	Usage        usage         `cbor:",omitzero" since:"2"`
	PolicyChange policyChange  `cbor:",omitzero" since:"2"`
	Deletion     vhostDeletion `cbor:",omitzero" since:"2"`
	HasMQTT      bool          `cbor:",omitzero" since:"2"`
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
	if m.awaitsDeletion(c.Name) {
		return false, nil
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
	v := &vhost{vhostRecord: record, machine: m, queuesByID: map[uint64]*queueState{}, bindings: newBindings(), timers: newTimerList()}
	v.queueImages = newImageTree[string, queueImage](cmp.Less)
	v.exchangeImages = newImageTree[string, exchangeImage](cmp.Less)
	v.publishRate = v.Quotas[command.MaxPublishRate]
	m.vhosts.put(v.Name, v)
	return v
}
