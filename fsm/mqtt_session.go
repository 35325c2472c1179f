package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/queue"
)

// workPerSession is the cost of ending one, besides that of its subscriptions.
const workPerSession = 64

// mqttSession is what the cluster keeps for one client id.
type mqttSession struct {
	mqttSessionRecord
	imageStatus
	vhost *vhost
	owner *channel // nil while the client is away

	subscriptions int // its own, without Shares
	unsent        int // of InFlight, those that wait to be sent again
	freeIDs       int // so many packet identifiers after LastPacketID are known to be unused
	match         sessionMatch
}

type mqttSessionRecord struct {
	ID       uint64
	ClientID string
	User     string
	Outside  bool           `cbor:",omitzero"` // the user logged in by a token or a directory, and is no stored one
	Due      command.Millis `cbor:",omitzero"`

	Connection    command.ConnectionRef `cbor:",omitzero"`
	Channel       command.ChannelID     `cbor:",omitzero"`
	LeftAt        command.Millis        `cbor:",omitzero"`
	ExpirySeconds uint32                `cbor:",omitzero"`
	Will          *mqttWill             `cbor:",omitzero"`

	Shares  []mqttShare  `cbor:",omitempty"` // by queue
	Replays []mqttReplay `cbor:",omitempty"`

	InFlight     []mqttFlight `cbor:",omitempty"` // oldest first
	LastPacketID uint16       `cbor:",omitzero"`

	// Received are the sorted identifiers of QoS 2 publishes that await their PUBREL.
	Received  []uint16 `cbor:",omitempty"`
	Announced uint16   `cbor:",omitzero"` // that of the next publish
}

// mqttWill never changes, so snapshots share it.
type mqttWill struct {
	Message      command.Message
	DelaySeconds uint32
	FanOut       int // the limit of the node that took it
}

func (m *Machine) connectMQTT(ch *channel, c command.MQTTConnect) (command.Reply, *amqp.Error) {
	conn := ch.connection
	will, err := m.stagedWill(ch, c)
	if err == nil {
		err = conn.admitMQTT(c.CleanStart)
	}
	if err != nil {
		return command.Reply{}, err
	}
	state, id := m.useMQTT(conn.vhost), conn.Peer.ClientID
	if old := state.sessions.get(id); old != nil {
		m.displace(old, c.CleanStart, conn.Peer.Name)
	}
	s := state.sessions.get(id)
	present := s != nil
	if !present {
		s = state.addSession(mqttSessionRecord{ID: m.newID(), ClientID: id})
		present = m.inheritQueues(s, c.CleanStart)
	}
	s.User, s.ExpirySeconds, s.Will, s.LeftAt = conn.Peer.User, c.ExpirySeconds, will, 0
	s.Outside = conn.user == nil
	ch.Confirms, ch.GlobalPrefetch = true, min(max(c.ReceiveMaximum, 1), command.MaxMQTTInFlight)
	s.attach(ch)
	m.scheduleSession(s)

	s.Shares = slices.DeleteFunc(s.Shares, func(share mqttShare) bool { return s.vhost.queuesByID[share.Queue] == nil })
	for _, q := range append(s.ownQueues(), s.sharedQueues()...) {
		if err := m.consumeMQTT(s, q); err != nil {
			return command.Reply{}, err
		}
	}
	return command.Reply{Existed: present, MQTT: &command.MQTTReply{Acks: s.unfinishedReleases()}}, nil
}

// admitMQTT comes before any change, so that a client that is refused does not displace another.
func (conn *connection) admitMQTT(cleanStart bool) *amqp.Error {
	v, id := conn.vhost, conn.Peer.ClientID
	if id == "" || len(id) > command.MaxClientIDBytes {
		return amqp.ConnectionError(amqp.CommandInvalid, "a client id must have 1 to %d bytes", command.MaxClientIDBytes)
	}
	var s *mqttSession
	if v.mqtt != nil {
		s = v.mqtt.sessions.get(id)
		if s == nil && v.mqtt.sessions.len() >= maxMQTTSessions {
			return amqp.ConnectionError(amqp.ResourceError, "the limit of %d MQTT sessions in a vhost is reached", maxMQTTSessions)
		}
	}
	if s != nil && s.owner != nil && s.owner.connection == conn {
		return amqp.ConnectionError(amqp.CommandInvalid, "the connection has its MQTT session already")
	}
	queues, need := v.queuesNamedFor(id), configure
	if !cleanStart {
		need = read
	}
	if s != nil {
		queues = append(queues, s.sharedQueues()...) // ending the last member's session deletes one
	}
	for _, q := range queues {
		if err := conn.allow(need, "queue", q.Name); err != nil {
			return err
		}
	}
	if cleanStart {
		return nil
	}
	return conn.allowResume(s, queues)
}

// displace frees a session for a new connection, or ends it.
func (m *Machine) displace(s *mqttSession, cleanStart bool, newPeer string) {
	if s.owner != nil {
		m.failConnection(s.owner.connection, 0, command.OpMQTTConnect,
			amqp.ConnectionError(amqp.ResourceLocked, "connection %s has taken over client id %q", newPeer, s.ClientID))
	}
	if cleanStart {
		m.endSession(s)
	} else {
		m.attendAway(s)
	}
}

func (state *mqttState) addSession(record mqttSessionRecord) *mqttSession {
	s := &mqttSession{mqttSessionRecord: record, vhost: state.vhost}
	state.sessions.put(s.ClientID, s)
	s.touch()
	return s
}

func (s *mqttSession) attach(ch *channel) {
	s.owner, s.Connection, s.Channel = ch, ch.connection.ref(), ch.Channel
	ch.mqtt = s
	ch.prefetched += len(s.InFlight)
	s.vhost.mqtt.connected++
}

// leaveSession parts a session from its channel, whose client has seen no delivery above written.
func (m *Machine) leaveSession(ch *channel, written command.DeliveryTag) {
	s := ch.mqtt
	ch.prefetched -= len(s.InFlight)
	ch.mqtt, s.owner = nil, nil
	s.Connection, s.Channel, s.Announced, s.LeftAt = command.ConnectionRef{}, 0, 0, m.state.Now
	s.vhost.mqtt.connected--
	m.suspendDeliveries(s, ch, written)
	m.scheduleSession(s)
}

func (s *mqttSession) endsAt() command.Millis {
	return s.LeftAt + command.Millis(s.ExpirySeconds)*1000
}

func (s *mqttSession) willAt() command.Millis {
	return s.LeftAt + command.Millis(s.Will.DelaySeconds)*1000
}

// scheduleSession leaves wills and ends to a timer, so that the budget spreads out those of a dead node's clients.
func (m *Machine) scheduleSession(s *mqttSession) {
	s.touch()
	m.timers.clear(s.ID, &s.Due)
	switch {
	case s.owner == nil && s.Will != nil:
		m.timers.set(s.ID, &s.Due, max(min(s.endsAt(), s.willAt()), 1), s)
	case s.owner == nil:
		m.timers.set(s.ID, &s.Due, max(s.endsAt(), 1), s)
	case len(s.Replays) > 0:
		m.timers.set(s.ID, &s.Due, m.state.Now, s)
	}
}

func (s *mqttSession) wake(m *Machine) {
	m.timers.clear(s.ID, &s.Due)
	if s.owner != nil {
		m.replayRetained(s)
	} else {
		m.attendAway(s)
	}
}

// attendAway does what has fallen due for a session whose client is away.
func (m *Machine) attendAway(s *mqttSession) {
	if s.endsAt() <= m.state.Now {
		m.endSession(s)
		return
	}
	if s.Will != nil && s.willAt() <= m.state.Now {
		m.publishWill(s)
	}
	m.scheduleSession(s)
}

// endSession is for one that has no owner.
func (m *Machine) endSession(s *mqttSession) {
	m.budget -= workPerSession + workPerSubscription*(s.subscriptions+len(s.Shares))
	m.abandonDeliveries(s)
	for _, q := range s.ownQueues() {
		m.removeTemporary(q)
	}
	for len(s.Shares) > 0 {
		m.leaveShare(s, len(s.Shares)-1)
	}
	if s.Will != nil {
		m.publishWill(s)
	}
	m.timers.clear(s.ID, &s.Due)
	s.vhost.mqtt.sessions.remove(s.ClientID)
	m.forgetImage(s)
}

func (m *Machine) clearSession(c command.ClearMQTTSession) (existed bool, err *amqp.Error) {
	v, err := m.findVHost(c.VHost)
	if err != nil || v.mqtt == nil {
		return false, err
	}
	s := v.mqtt.sessions.get(c.ClientID)
	if s == nil {
		return false, nil
	}
	if s.owner != nil {
		m.failConnection(s.owner.connection, 0, 0, amqp.ConnectionError(amqp.ConnectionForced, "an operator has cleared the session"))
	}
	m.endSession(s)
	return true, nil
}

// stagedWill takes the will that a channel has staged, if its user may publish that.
func (m *Machine) stagedWill(ch *channel, c command.MQTTConnect) (*mqttWill, *amqp.Error) {
	if len(ch.Staged) == 0 {
		return nil, nil
	}
	at := ch.Staged[0]
	ch.Staged, ch.StagedBytes = nil, 0
	stored, err := m.bodies.Read(at)
	if err != nil {
		m.stop(err)
		return nil, malformed(err)
	}
	var will mqttMessage
	if err := m.admitMessage(ch, &will, stored); err != nil {
		return nil, err
	}
	message := command.Message{Extent: at, BodyBytes: uint32(len(will.envelope.Body))}
	return &mqttWill{Message: message, DelaySeconds: c.WillDelaySeconds, FanOut: ch.limits().FanOut}, nil
}

func (m *Machine) publishWill(s *mqttSession) {
	v, message, fanOut := s.vhost, s.Will.Message, s.Will.FanOut
	s.Will = nil
	stored, ok := m.readMessage(message)
	if !ok {
		return
	}
	will := mqttMessage{envelope: stored.envelope, properties: stored.properties, extent: message.Extent, publisher: s}
	will.readFlags()
	x, a := v.exchanges.get(mqtt.Exchange), stored.arrival(message)
	if v.isFarPastStoredBytes() || !m.mayStillPublish(s, x, will.topic()) {
		m.dropFromExchange(x, command.DropRefused, 1)
		return
	}
	v.mqtt.index.begin(&will)
	defer v.mqtt.index.end()

	m.router.addressStored([][]byte{stored.envelope.RoutingKey}, &stored)
	queues := m.route(x, &a, nil)
	m.budget -= workPerDeadLetter + len(queues)
	if m.copies(queues) > fanOut {
		m.dropFromExchange(x, command.DropRefused, 1)
		return
	}
	v.mqtt.WillsPublished++
	x.countPublish(len(queues))
	if m.unroutable(queues) && !will.retain {
		m.dropFromExchange(x, command.DropUnroutable, 1)
	}
	m.countInflow(inflowOrigin{exchange: x}, queues)
	if v.Tracing {
		m.copyToFirehose(traceCopy{vhost: v, willOf: s.User, message: a.Message, routed: queues})
	}
	m.tapMQTTPublish(s, &a, queues, "will")
	m.place(&a, queues)
	switch topic := will.topic(); {
	case !will.retain:
	case v.mqtt.canRetain(topic, &a):
		m.storeRetained(v.mqtt, topic, will.qos, &a)
	default:
		m.dropFromExchange(x, command.DropRefused, 1)
	}
}

// mayStillPublish asks for the permissions that a stored user has now, since a will may be days old.
func (m *Machine) mayStillPublish(s *mqttSession, x *exchange, topic string) bool {
	if s.Outside {
		return true // the grants came with the connection, and nobody can have changed them
	}
	m.budget -= workPerSession
	conn := &connection{}
	conn.Peer = command.Peer{User: s.User, VHost: s.vhost.Name, Protocol: command.MQTTProtocol, ClientID: s.ClientID}
	if m.identify(conn) != nil || conn.allow(write, "exchange", x.Name) != nil {
		return false
	}
	return conn.allowKey(conn.allowedKeys(write, x), write, x.Name, mqtt.AppendKey(nil, topic)) == nil
}

// isFarPastStoredBytes bounds wills, which have no publisher that the quota could block.
func (v *vhost) isFarPastStoredBytes() bool {
	limit, set := v.Quotas[command.MaxStoredBytes]
	return set && v.storedBytes/2 >= limit
}

func (s *mqttSession) ownQueues() []*queueState {
	return slices.DeleteFunc(s.vhost.queuesNamedFor(s.ClientID), func(q *queueState) bool { return q.MQTT == nil })
}

// secondsLeft rounds up, so that a message that is passed on at once keeps its whole interval.
func secondsLeft(item *queue.Item, now command.Millis) uint32 {
	return uint32((max(item.Deadline, now) - now + 999) / 1000)
}
