package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

type queueState struct {
	queueRecord
	destination destination
	vhost       *vhost

	policy, operatorPolicy *policy
	settings               queue.Settings

	ready                              queue.Ready
	dead                               queue.List // condemned, and not yet dead-lettered
	unacked                            int
	unackedBytes, unackedEnvelopeBytes int64

	consumers []*consumer // oldest first
	rotation  queue.Rotation[*consumer]
	active    *consumer // with x-single-active-consumer

	features *features // nil unless HasFeatures

	closingChannels int // that it waits for

	// What noteChanges last saw.
	countedBytes int64
	countedPages int
	imageStatus

	touched bool
	woken   bool
	deleted bool
}

type queueRecord struct {
	command.Queue
	ID          uint64
	Type        command.QueueType
	Owner       command.ConnectionRef
	Reply       bool // stands behind a direct reply-to address
	HandingOver bool // the active consumer waits for its predecessor's deliveries
	LastNumber  uint64
	LastUsed    command.Millis
	RetryAt     command.Millis
	Due         command.Millis
	Counters    command.Counters
	HasFeatures bool `cbor:"Extended,omitempty"`

	// What links from another Warren have been sent.
	Series         string `cbor:",omitempty"`
	HighestOffered uint64 `cbor:",omitempty"`

	MQTT   *mqttQueue `cbor:",omitzero" since:"2"`
	HeirOf string     `cbor:",omitzero" since:"2"` // the queue whose dead letters it was made for
}

func (q *queueState) describe() string { return q.vhost.describe("queue", q.Name) }

// CheckQueue tells whether a vhost with a default queue type would accept a new queue.
func CheckQueue(q command.Queue, defaultType string) *amqp.Error {
	_, err := checkQueue(q, defaultType, fmt.Sprintf("queue '%s'", q.Name))
	if err == nil {
		err = checkNewName("queue", q.Name)
	}
	return err
}

func checkQueue(q command.Queue, defaultType, description string) (command.QueueType, *amqp.Error) {
	value, _ := q.Arguments.Get("x-queue-type")
	name, given := value.Text()
	if (!given || name == queue.UndefinedType) && q.Durable && !q.Exclusive && !q.AutoDelete {
		name = defaultType
	}
	kind, _ := queueType(name)
	if name, err := queue.CheckArguments(kind, q.Arguments); err != nil {
		return 0, invalidArgument(name, description, err.Error())
	}
	if kind == command.Stream {
		return kind, checkStream(q, description)
	}
	return kind, nil
}

func queueType(name string) (command.QueueType, bool) {
	for kind := range command.QueueTypes {
		if kind.String() == name {
			return kind, true
		}
	}
	return command.Classic, false
}

// queueName resolves the empty name to the channel's last declared queue.
func (ch *channel) queueName(name string) (string, *amqp.Error) {
	switch {
	case name != "":
		return cleanName(name), nil
	case ch.LastQueue != "":
		return ch.LastQueue, nil
	default:
		return "", amqp.ChannelError(amqp.NotFound, "no previously declared queue")
	}
}

// findQueue returns nil if there is no such queue, once the user is known to have access.
func (ch *channel) findQueue(name string, need command.Access) (*queueState, *amqp.Error) {
	conn := ch.connection
	if err := conn.allow(need, "queue", name); err != nil {
		return nil, err
	}
	q := conn.vhost.queue(name)
	if q == nil {
		return nil, nil
	}
	if need == read && (q.MQTT != nil || strings.HasPrefix(q.HeirOf, command.MQTTQueuePrefix)) {
		if err := ch.allowMQTTQueue(q); err != nil {
			return nil, err
		}
	}
	if q.Exclusive && q.Owner != conn.ref() {
		m := conn.vhost.machine
		if owner := m.connection(q.Owner); owner != nil && !owner.Failed {
			return nil, locked(q)
		}
		m.removeTemporary(q) // its connection is still being closed
		return nil, nil
	}
	q.touch()
	return q, nil
}

func (ch *channel) useQueue(name string, need command.Access) (*queueState, *amqp.Error) {
	name, err := ch.queueName(name)
	if err != nil {
		return nil, err
	}
	q, err := ch.findQueue(name, need)
	if err == nil && q == nil {
		err = ch.connection.vhost.notFound("queue", name)
	}
	return q, err
}

func locked(q *queueState) *amqp.Error {
	return amqp.ChannelError(amqp.ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally "+
		"declared on another connection or the exclusive property value does not match that of the original declaration.", q.describe())
}

func (m *Machine) declareQueue(ch *channel, c command.DeclareQueue) (command.Reply, *amqp.Error) {
	v := ch.connection.vhost
	c.Name = cleanName(c.Name)
	if c.Name == command.ReplyTo || strings.HasPrefix(c.Name, command.ReplyAddress("")) {
		return v.declareReplyQueue(c.Name)
	}
	q, existed, err := m.findOrCreateQueue(ch, c)
	if err != nil {
		return command.Reply{}, err
	}
	ch.LastQueue, q.LastUsed = q.Name, m.state.Now
	m.state.Churn.QueuesDeclared++
	m.schedule(q)
	return command.Reply{Name: q.Name, Messages: uint64(q.length()), Consumers: uint64(len(q.consumers)), Existed: existed}, nil
}

func (m *Machine) findOrCreateQueue(ch *channel, c command.DeclareQueue) (q *queueState, existed bool, err *amqp.Error) {
	if c.Passive {
		q, err = ch.useQueue(c.Name, none)
		return q, true, err
	}
	v := ch.connection.vhost
	q, err = ch.findQueue(c.Name, configure)
	if err != nil {
		return nil, false, err
	}
	kind, err := checkQueue(c.Queue, v.DefaultQueueType, v.describe("queue", c.Name))
	switch {
	case err != nil:
		return nil, false, err
	case q != nil:
		return q, true, q.checkEquivalent(c.Queue, kind)
	}
	if err := m.admitQueue(ch, c); err != nil {
		return nil, false, err
	}
	record := queueRecord{Queue: c.Queue, ID: m.newID(), Type: kind}
	if c.Exclusive {
		record.Owner = ch.connection.ref()
	}
	m.state.Churn.QueuesCreated++
	return m.addQueue(v, record), false, nil
}

func (q *queueState) checkEquivalent(wanted command.Queue, kind command.QueueType) *amqp.Error {
	_, typeGiven := wanted.Arguments.Get("x-queue-type")
	_, typeDeclared := q.Arguments.Get("x-queue-type")
	switch {
	case wanted.Exclusive != q.Exclusive:
		return locked(q)
	case wanted.Durable != q.Durable && !q.Exclusive: // RabbitMQ makes an exclusive queue transient
		return inequivalent("durable", q.describe(), wanted.Durable, q.Durable)
	case wanted.AutoDelete != q.AutoDelete:
		return inequivalent("auto_delete", q.describe(), wanted.AutoDelete, q.AutoDelete)
	case kind != q.Type && (typeGiven || typeDeclared):
		return inequivalent("x-queue-type", q.describe(), kind, q.Type)
	}
	return q.checkArgumentsEquivalent(wanted.Arguments)
}

func (m *Machine) admitQueue(ch *channel, c command.DeclareQueue) *amqp.Error {
	conn, v := ch.connection, ch.connection.vhost
	if !c.ServerNamed {
		if err := checkNewName("queue", c.Name); err != nil {
			return err
		}
	}
	if err := conn.allowForwarding("queue", c.Name, c.Arguments, "x-dead-letter-exchange"); err != nil {
		return err
	}
	if err := m.checkMemory("queue"); err != nil {
		return err
	}
	if limit, reached := v.Quotas.reached(command.MaxQueues, v.listedQueues); reached {
		return amqp.ChannelError(amqp.PreconditionFailed,
			"cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", c.Name, v.Name, limit)
	}
	if limit := ch.limits().Queues; m.totals.queues >= limit {
		return amqp.ChannelError(amqp.PreconditionFailed, "cannot declare queue '%s': queue limit in cluster (%d) is reached", c.Name, limit)
	}
	return nil
}

func (m *Machine) addQueue(v *vhost, record queueRecord) *queueState {
	q := &queueState{queueRecord: record, vhost: v}
	q.destination.queue = q
	v.queues.put(q.Name, q)
	v.queuesByID[q.ID] = q
	m.tallyQueue(q, 1)
	m.own(q)
	q.touch()
	q.applyPolicies()
	return q
}

// own ties an exclusive queue to its connection.
func (m *Machine) own(q *queueState) {
	if owner := m.ownerOf(q); owner != nil {
		owner.exclusive.put(q.ID, q)
	}
}

func (m *Machine) disown(q *queueState) {
	if owner := m.ownerOf(q); owner != nil {
		owner.exclusive.remove(q.ID)
	}
}

func (m *Machine) tallyQueue(q *queueState, sign int) {
	if !q.Reply {
		m.totals.queues += sign
		q.vhost.listedQueues += sign
		m.revision++
	}
}

func (m *Machine) deleteQueue(ch *channel, c command.DeleteQueue) (command.Reply, *amqp.Error) {
	name, err := ch.queueName(c.Name)
	if err != nil {
		return command.Reply{}, err
	}
	q, err := ch.findQueue(name, configure)
	if q == nil {
		return command.Reply{}, err
	}
	messages, _ := q.waiting()
	if m.has(deadLettersWait) {
		messages = q.held()
	}
	switch {
	case c.IfEmpty && messages > 0:
		return command.Reply{}, amqp.ChannelError(amqp.PreconditionFailed, "%s not empty", q.describe())
	case c.IfUnused && len(q.consumers) > 0:
		return command.Reply{}, amqp.ChannelError(amqp.PreconditionFailed, "%s in use", q.describe())
	}
	reply := command.Reply{Messages: uint64(messages), Existed: true}
	m.removeQueue(q)
	return reply, nil
}

// held counts the messages that would go with the queue.
func (q *queueState) held() int {
	waiting, _ := q.waiting()
	dead, _ := q.deadLetters()
	return waiting + dead
}

// removeQueue drops the messages in one step: the store finds out what is still
// referenced from the next snapshot.
func (m *Machine) removeQueue(q *queueState) {
	if q.deleted {
		return
	}
	m.dropFromVHost(q.vhost, command.DropDeleted, q.held())
	m.tapEmptied(q, command.DropDeleted, q.held())
	q.deleted, q.active, q.HandingOver = true, nil, false
	for _, c := range slices.Backward(q.consumers) {
		if effect := m.emit(c.channel.at, command.Cancelled); effect != nil {
			effect.Name = c.Tag
		}
		m.removeConsumer(c)
	}
	// Its unacked deliveries must see no more of it than they would after a restore.
	q.ready, q.dead, q.Arguments = queue.Ready{}, queue.List{}, nil
	m.dropFeatures(q)
	m.timers.clear(q.ID, &q.Due)
	v := q.vhost
	m.removeExchanges(m.abandonBindingsTo(v, &q.destination)...)
	v.queues.remove(q.Name)
	delete(v.queuesByID, q.ID)
	m.tallyQueue(q, -1)
	if !q.Reply {
		m.state.Churn.QueuesDeleted++
	}
	m.disown(q)
	m.forgetQueue(q)
	m.charge(workPerObject)
}

func (m *Machine) purgeQueue(ch *channel, c command.PurgeQueue) (uint64, *amqp.Error) {
	q, err := ch.useQueue(c.Name, read)
	if err != nil {
		return 0, err
	}
	if q.isStream() {
		return 0, notForStreams("queue.purge", q)
	}
	var purged int
	if c.DeadLetters {
		purged = m.purgeDeadLetters(q)
	} else {
		purged = m.purgeWaiting(q)
	}
	m.dropFromQueue(q, command.DropPurged, purged)
	m.tapEmptied(q, command.DropPurged, purged)
	return uint64(purged), nil
}

func (m *Machine) purgeWaiting(q *queueState) int {
	messages, _ := q.waiting()
	m.dropRetries(q)
	q.ready = queue.Ready{}
	if q.features != nil {
		q.features.queuedKeys = queue.KeySet{}
	}
	return messages
}
