package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

type connection struct {
	connectionRecord
	epoch     *epoch
	vhost     *vhost // nil once the connection has failed, as are principal and user
	principal principal
	user      *user // for its quotas, if the principal is a stored user
	channels  map[command.ChannelID]*channel
	exclusive map[uint64]*queueState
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
		_, reply.ChannelsLimited = conn.userQuotas()[command.MaxChannels]
	}
	m.answer(r, reply)
}

func newConnection(e *epoch, record connectionRecord) *connection {
	return &connection{connectionRecord: record, epoch: e, channels: map[command.ChannelID]*channel{}}
}

// identify gives a connection its vhost and its principal.
func (m *Machine) identify(conn *connection) (err *amqp.Error) {
	conn.vhost = m.vhosts.get(conn.Peer.VHost)
	if conn.vhost == nil {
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
	conn.epoch.connections[conn.ID] = conn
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
	if conn.user != nil {
		conn.user.connections += connections
		conn.user.channels += channels
	}
}

// retire ends a connection's hold on its vhost and user. Only its channels'
// deliveries remain, for the node may be about to write them.
func (m *Machine) retire(conn *connection) {
	for _, ch := range inOrder(conn.channels) {
		m.halt(ch)
	}
	for _, q := range inOrder(conn.exclusive) {
		m.removeQueue(q)
	}
	m.tally(conn, -1, -len(conn.channels))
	m.timers.clear(conn.Expiry.ID, &conn.Expiry.Due)
	conn.Failed, conn.vhost, conn.principal, conn.user = true, nil, nil, nil
}

func (m *Machine) failConnection(conn *connection, from command.ChannelID, op command.Op, err *amqp.Error) {
	m.emitReply(address{conn.epoch, conn.ID, from}, command.ConnectionFailed, command.Reply{Op: op, Err: err})
	m.retire(conn)
}

func (m *Machine) closeConnection(conn *connection) {
	m.retire(conn)
	for _, ch := range inOrder(conn.channels) {
		// Nobody can tell whether these were written, and a repeat is better than a loss.
		for e := range ch.unwritten.All() {
			m.requeue(e.Delivery.queue, &e.Delivery.item, ch.lossCause())
		}
		m.closeChannel(ch, ch.LastTag)
	}
	delete(conn.epoch.connections, conn.ID)
	if !conn.Internal {
		m.state.Churn.ConnectionsClosed++
		conn.epoch.Counts.ConnectionsClosed++
	}
}

// working lists the connections that have not failed and that wanted picks.
func (m *Machine) working(wanted func(*connection) bool) (found []*connection) {
	for _, e := range inOrder(m.open) {
		for _, conn := range inOrder(e.connections) {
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
		return e.connections[ref.Connection]
	}
	return nil
}

func (m *Machine) kick(c command.KickConnection) bool {
	conn := m.connection(c.Connection)
	if conn == nil || conn.Failed {
		return false
	}
	m.failConnection(conn, 0, 0, amqp.ConnectionError(amqp.ConnectionForced, "%s", c.Reason))
	return true
}
