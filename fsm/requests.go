package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// request is a command that expects a reply.
type request struct {
	from   address
	op     command.Op
	noWait bool
	actor  command.Actor // unless it is that of the connection
}

// answer waits for the last step of a command that takes several.
func (m *Machine) answer(r request, reply command.Reply) {
	reply.Op = r.op
	if m.outcome == finished && (!r.noWait || reply.Err != nil) {
		m.emitReply(r.from, command.Answer, reply)
	}
}

// applyRequest finds what a command acts on: the cluster, a connection or a channel.
func (m *Machine) applyRequest(r request, c command.Command) {
	if attributed, ok := c.(command.Attributed); ok {
		var err error
		c, err = command.Decode(attributed.Inner, attributed.Payload)
		m.stop(err)
		r.op, r.actor = attributed.Inner, attributed.Actor
	}
	if c == nil {
		return
	}
	act := m.beginAct(nil, c)
	if reply, isAdministration := m.administer(c); isAdministration {
		m.revision++
		m.endAct(act, r.actor, &reply)
		m.answer(r, reply)
		return
	}
	conn := r.from.epoch.connections.get(r.from.connection)
	switch c := c.(type) {
	case command.OpenConnection:
		if conn == nil {
			m.openConnection(r, c)
		}
	case command.CloseConnection:
		if conn != nil {
			m.closeConnection(conn)
		}
		m.answer(r, command.Reply{})
	case command.RenewPrincipal:
		if conn != nil && !conn.Failed {
			m.renewPrincipal(r, conn, command.Principal(c))
		}
	case command.OpenChannel:
		if conn != nil && !conn.Failed && conn.channels[r.from.channel] == nil {
			m.openChannel(r, conn, c)
		}
	case command.CloseChannel:
		if ch := r.from.epoch.channel(r.from.connection, r.from.channel); ch != nil {
			m.closeChannel(ch, c.Written)
		}
		m.answer(r, command.Reply{})
	default:
		if ch := r.from.epoch.channel(r.from.connection, r.from.channel); ch != nil && !ch.Failed {
			m.applyOnChannel(r, ch, c)
		}
	}
}

func (m *Machine) applyOnChannel(r request, ch *channel, c command.Command) {
	var reply command.Reply
	var err *amqp.Error
	act := m.beginAct(ch, c)
	switch c := c.(type) {
	case command.DeclareExchange:
		reply.Existed, err = m.declareExchange(ch, c)
	case command.DeleteExchange:
		reply.Existed, err = m.deleteExchange(ch, c)
	case command.DeclareQueue:
		reply, err = m.declareQueue(ch, c)
	case command.DeleteQueue:
		reply, err = m.deleteQueue(ch, c)
	case command.PurgeQueue:
		reply.Messages, err = m.purgeQueue(ch, c)
	case command.SetArguments:
		err = m.setArguments(ch, c)
	case command.Redrive:
		reply.Messages, err = m.startRedrive(ch, c)
	case command.Reinstate:
		err = ch.reinstate(c)
	case command.CancelRedrive:
		reply.Existed, err = m.cancelRedrive(ch, c)
	case command.BindQueue:
		reply.Existed, err = m.bind(ch, command.Binding(c), false)
	case command.UnbindQueue:
		reply.Existed, err = m.unbind(ch, command.Binding(c), false)
	case command.BindExchange:
		reply.Existed, err = m.bind(ch, command.Binding(c), true)
	case command.UnbindExchange:
		reply.Existed, err = m.unbind(ch, command.Binding(c), true)
	case command.Flow:
		ch.Paused, reply.Active = !c.Active, c.Active
	case command.Qos:
		m.qos(ch, c)
	case command.Consume:
		reply.Name, err = c.Tag, m.consume(ch, c)
	case command.Cancel:
		reply.Name = c.Tag
		if running := ch.consumers[c.Tag]; running != nil {
			m.cancel(running)
		}
	case command.Get:
		var found bool
		found, err = m.get(ch, c)
		if found {
			return
		}
	case command.Recover:
		m.recover(ch, c.Written)
	case command.SelectConfirms:
		err = ch.selectConfirms()
	case command.SelectTx:
		err = ch.selectTx()
	case command.Commit:
		err = m.commit(ch)
	case command.CommitAcross:
		err = m.commitAcross(ch, c)
	case command.Credit:
		reply = m.giveCredit(ch, c)
	case command.Dispose:
		err = m.dispose(ch, c)
	case command.CheckTarget:
		err = m.checkTarget(ch, c)
	case command.Rollback:
		err = ch.rollback()
	case command.MQTTConnect, command.MQTTDisconnect, command.MQTTSubscribe, command.MQTTUnsubscribe, command.MQTTExactlyOnce, command.MQTTAcknowledge:
		m.applyMQTT(r, ch, c)
		return
	case command.ClaimLink, command.ReportLink, command.ForgetLink, command.ForwardLink, command.NumberNext:
		reply, err = m.applyToLink(ch, c)
	default:
		err = amqp.ConnectionError(amqp.InternalError, "%T cannot be sent on a channel", c)
	}
	if err != nil {
		m.fail(ch, r.op, err)
		return
	}
	m.endAct(act, r.actorOn(ch.connection), &reply)
	m.answer(r, reply)
	m.resume(ch)
}

// administer runs c if it is a command of administration.
func (m *Machine) administer(c command.Command) (reply command.Reply, ok bool) {
	switch c := c.(type) {
	case command.PutVHost:
		reply.Existed, reply.Err = m.putVHost(c)
	case command.DeleteVHost:
		reply.Existed, reply.Err = m.deleteVHost(c.Name)
	case command.PutUser:
		reply.Existed, reply.Err = m.putUser(c)
	case command.DeleteUser:
		reply.Existed, reply.Err = m.deleteUser(c.Name)
	case command.PutPermission:
		reply.Existed, reply.Err = m.putPermission(command.Permission(c))
	case command.DeletePermission:
		reply.Existed, reply.Err = m.deletePermission(c)
	case command.PutTopicPermission:
		reply.Existed, reply.Err = m.putTopicPermission(command.TopicPermission(c))
	case command.DeleteTopicPermission:
		reply.Existed, reply.Err = m.deleteTopicPermission(c)
	case command.PutPolicy:
		reply.Existed, reply.Err = m.changePolicy(c.VHost, func() (bool, *amqp.Error) { return m.putPolicy(command.Policy(c)) })
	case command.DeletePolicy:
		reply.Existed, reply.Err = m.changePolicy(c.VHost, func() (bool, *amqp.Error) { return m.deletePolicy(c) })
	case command.PutParameter:
		reply.Existed, reply.Err = m.putParameter(command.Parameter(c))
	case command.DeleteParameter:
		reply.Existed, reply.Err = m.deleteParameter(c)
	case command.SetLimit:
		reply.Existed, reply.Err = m.setLimit(c)
	case command.DiscardBuffer:
		reply.Existed, reply.Err = m.discardBuffer(c)
	case command.ClearMQTTSession:
		reply.Existed, reply.Err = m.clearSession(c)
	case command.ClearMQTTRetained:
		reply = m.clearRetained(c)
	case command.NoteAct: // its record is all that it does
	case command.KickConnection:
		reply.Existed = m.kick(c)
	default:
		return reply, false
	}
	return reply, true
}
