package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

type connection struct {
	connectionRecord
	imageStatus
	epoch      *epoch
	vhost      *vhost // nil once the connection has failed, as are principal and user
	principal  principal
	user       *user // for its quotas, if the principal is a stored user
	channels   map[command.ChannelID]*channel
	exclusive  sortedMap[uint64, *queueState]
	clientName string
	protocol   int // its place in command.OtherProtocols, or -1

	clientKeys *clientKeys
}

type connectionRecord struct {
	command.OpenConnection
	ID          command.ConnectionID
	ConnectedAt command.Millis
	Failed      bool
	Expiry      expiryTimer `cbor:",omitzero" since:"2"`
}

type expiryTimer struct {
	ID  uint64
	Due command.Millis
}

func (c *connection) ref() command.ConnectionRef {
	return command.ConnectionRef{Epoch: c.epoch.ID, Connection: c.ID}
}

func (m *Machine) openConnection(r request, c command.OpenConnection) {
	conn := newConnection(r.from.epoch, connectionRecord{OpenConnection: c, ID: r.from.connection, ConnectedAt: m.state.Wall})
	err := m.identify(conn)
	if err == nil && !c.Internal {
		err = conn.checkQuotas()
	}
	if err != nil {
		m.emitReply(r.from, command.ConnectionFailed, command.Reply{Op: r.op, Err: err})
		return
	}
	m.addConnection(conn)
	m.watchExpiry(conn)
	var reply command.Reply
	if !c.Internal {
		m.state.Churn.ConnectionsOpened++
		conn.epoch.Counts.ConnectionsOpened++
		if counts := conn.protocolCounts(); counts != nil {
			counts.ConnectionsOpened++
		}
		_, reply.ChannelsLimited = conn.userQuotas()[command.MaxChannels]
	}
	m.answer(r, reply)
}

func newConnection(e *epoch, record connectionRecord) *connection {
	return &connection{
		connectionRecord: record, epoch: e, channels: map[command.ChannelID]*channel{},
		clientName: clientNameOf(&record.Peer), protocol: record.Peer.OtherProtocol(),
	}
}

// protocolCounts is nil for AMQP 0-9-1, which has what the others leave of the totals.
func (c *connection) protocolCounts() *command.ProtocolCounts {
	if c.protocol < 0 {
		return nil
	}
	return &c.epoch.Counts.Others[c.protocol]
}

// countTraffic adds to the counts of the connection's node.
func (c *connection) countTraffic(t command.QueueType, counter command.Counter, n uint64) {
	c.epoch.Counts.Traffic[t][counter] += n
	if counts := c.protocolCounts(); counts != nil {
		counts.Traffic[t][counter] += n
	}
}

// identify gives a connection its vhost and its principal.
func (m *Machine) identify(conn *connection) (err *amqp.Error) {
	conn.vhost = m.vhosts.get(conn.Peer.VHost)
	if conn.vhost == nil || conn.vhost.Deletion.Begun {
		return amqp.ConnectionError(amqp.NotAllowed, "vhost %s not found", conn.Peer.VHost)
	}
	conn.principal, conn.user, err = m.principalOf(&conn.OpenConnection, conn.vhost)
	return err
}

func (conn *connection) userQuotas() quotas {
	if conn.user == nil {
		return nil
	}
	return conn.user.Quotas
}

func (conn *connection) checkQuotas() *amqp.Error {
	v, u := conn.vhost, conn.user
	if limit, reached := v.Quotas.reached(command.MaxConnections, v.connections); reached {
		return amqp.ConnectionError(amqp.NotAllowed,
			"access to vhost '%s' refused for user '%s': connection limit (%d) is reached", v.Name, conn.Peer.User, limit)
	}
	if u == nil {
		return nil
	}
	if limit, reached := u.Quotas.reached(command.MaxConnections, u.connections); reached {
		return amqp.ConnectionError(amqp.NotAllowed, "connection refused for user '%s': user connection limit (%d) is reached", u.Name, limit)
	}
	return nil
}

func (m *Machine) addConnection(conn *connection) {
	conn.touch()
	conn.epoch.connections.put(conn.ID, conn)
	m.tally(conn, 1, 0)
}

// tally keeps the counts of clients' working connections and channels.
func (m *Machine) tally(conn *connection, connections, channels int) {
	if conn.Internal || conn.Failed {
		return
	}
	m.totals.connections += connections
	m.totals.channels += channels
	conn.epoch.totals.connections += connections
	conn.epoch.totals.channels += channels
	conn.vhost.connections += connections
	conn.vhost.channels += channels
	if conn.user != nil {
		conn.user.connections += connections
		conn.user.channels += channels
	}
}

// retire ends a connection's hold on its vhost and user. Only its channels'
// deliveries remain, for the node may be about to write them. What does not fit
// in the step is left to closeConnection.
func (m *Machine) retire(conn *connection) (done bool) {
	conn.touch()
	done = true
	m.charge(workPerObject + len(conn.channels))
	for _, ch := range inOrder(conn.channels) {
		done = m.halt(ch) && done
	}
	for conn.exclusive.len() > 0 && done {
		m.removeTemporary(conn.exclusive.first())
		done = conn.exclusive.len() == 0 || !m.stepIsOver()
	}
	m.tally(conn, -1, -len(conn.channels))
	m.timers.clear(conn.Expiry.ID, &conn.Expiry.Due)
	conn.Failed, conn.vhost, conn.principal, conn.user = true, nil, nil, nil
	return done
}

func (m *Machine) failConnection(conn *connection, from command.ChannelID, op command.Op, err *amqp.Error) {
	m.emitReply(address{conn.epoch, conn.ID, from}, command.ConnectionFailed, command.Reply{Op: op, Err: err})
	m.retire(conn)
}

// closeConnection may take several steps.
func (m *Machine) closeConnection(conn *connection) {
	if !m.retire(conn) {
		m.outcome = unfinished
		for _, ch := range inOrder(conn.channels) {
			m.holdQueues(ch)
		}
		return
	}
	for _, ch := range inOrder(conn.channels) {
		if m.outcome == unfinished {
			m.holdQueues(ch)
			continue
		}
		// Nobody can tell whether these were written, and a repeat is better than a loss.
		for e := range ch.unwritten.Through(ch.LastTag) {
			m.requeue(e.Delivery.queue, &e.Delivery.item, ch.lossCause())
			ch.unwritten.Remove(e)
		}
		m.closeChannel(ch, ch.LastTag)
		if len(conn.channels) > 0 {
			m.yields()
		}
	}
	if m.outcome == unfinished {
		return
	}
	conn.epoch.connections.remove(conn.ID)
	m.forgetImage(conn)
	if !conn.Internal {
		m.state.Churn.ConnectionsClosed++
		conn.epoch.Counts.ConnectionsClosed++
	}
}

// working lists the connections that have not failed and that wanted picks.
func (m *Machine) working(wanted func(*connection) bool) (found []*connection) {
	for _, e := range m.withConnections() {
		m.charge(e.connections.len() / 4)
		for conn := range e.connections.all() {
			if !conn.Failed && wanted(conn) {
				found = append(found, conn)
			}
		}
	}
	return found
}

func (m *Machine) disconnect(reason string, wanted func(*connection) bool) {
	for _, conn := range m.working(wanted) {
		m.failConnection(conn, 0, 0, amqp.ConnectionError(amqp.ConnectionForced, "%s", reason))
	}
}

func (m *Machine) connection(ref command.ConnectionRef) *connection {
	if e := m.open[ref.Epoch]; e != nil {
		return e.connections.get(ref.Connection)
	}
	return nil
}

// lingeringConnection also finds one whose epoch has ended, and that has yet to be closed.
func (m *Machine) lingeringConnection(ref command.ConnectionRef) *connection {
	for _, e := range m.ending {
		if e.ID == ref.Epoch {
			return e.connections.get(ref.Connection)
		}
	}
	return m.connection(ref)
}

func (m *Machine) ownerOf(q *queueState) *connection { return m.lingeringConnection(q.Owner) }

func (m *Machine) kick(c command.KickConnection) bool {
	conn := m.connection(c.Connection)
	if conn == nil || conn.Failed {
		return false
	}
	m.failConnection(conn, 0, 0, amqp.ConnectionError(amqp.ConnectionForced, "%s", c.Reason))
	return true
}
