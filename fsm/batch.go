package fsm

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// origin is where the command that is being run comes from. It spares a run of
// traffic the search for its channel.
type origin struct {
	epoch      *epoch
	index      uint64 // of the entry that holds the command
	connection *connection
	channel    *channel
}

// follow moves to the scanner's command.
func (o *origin) follow(s *command.Scanner) {
	if o.connection == nil || o.connection.ID != s.Connection {
		o.connection, o.channel = o.epoch.connections.get(s.Connection), nil
	}
	if o.connection != nil && (o.channel == nil || o.channel.Channel != s.Channel) {
		o.channel = o.connection.channels[s.Channel]
	}
}

// applyBatch runs the commands that the entry has room for, and defers the others.
func (m *Machine) applyBatch(e *epoch, s *command.Scanner) (deferredAny bool) {
	from := origin{epoch: e, index: m.state.Index}
	for m.fault == nil && s.Next() {
		from.follow(s)
		m.progress = 0
		if !m.mayRunNow(&from, s.Connection) || m.run(&from, s) != finished {
			m.deferCommand(e, s)
			deferredAny = true
		}
	}
	return deferredAny
}

func (m *Machine) mayRunNow(from *origin, connection command.ConnectionID) bool {
	switch spent := m.spent(); {
	case len(from.epoch.backlogs) > 0 && from.epoch.backlogs[connection] != nil:
		return false
	case spent < m.bounds.work.shared || !m.has(workIsShared):
		return true
	default:
		return spent < m.bounds.work.entry && *m.workOf(from.connection) < m.bounds.work.quiet
	}
}

// workOf counts administration, and connections that are not open, as one more vhost.
func (m *Machine) workOf(conn *connection) *int {
	if conn == nil || conn.vhost == nil {
		return m.otherWork.in(m.state.Index)
	}
	return conn.vhost.work.in(m.state.Index)
}

// run applies one command, or one step of it.
func (m *Machine) run(from *origin, s *command.Scanner) outcome {
	work, before := m.workOf(from.connection), m.spent()
	var v *vhost
	if from.connection != nil {
		v = from.connection.vhost
	}
	m.contention.note(v, m.state.Now)
	if v != nil && v.caughtUpIn != m.state.Index {
		m.catchUp(v)
	}
	if from.channel != nil {
		from.channel.touch()
	}
	m.outcome = finished
	m.startStep()
	if s.Op > command.OpWritten {
		m.charge(workPerRequest + len(s.Payload)/256)
		m.applyRequest(request{from: address{from.epoch, s.Connection, s.Channel}, op: s.Op, noWait: s.NoWait}, m.decode(s))
		from.connection = nil
	} else {
		m.charge(workPerTraffic)
		ch := from.channel
		if ch == nil || ch.Failed {
			return finished
		}
		if err := m.applyTraffic(ch, from.index, s); err != nil {
			m.fail(ch, s.Op, err)
		}
	}
	result := m.outcome
	m.dispatchWoken()
	m.grant(workPerCommand)
	m.runTimersOf(v)
	*work += m.spent() - before
	return result
}

func (m *Machine) applyTraffic(ch *channel, index uint64, s *command.Scanner) *amqp.Error {
	switch s.Op {
	case command.OpPublish:
		flags, stored, err := command.ParsePublish(s.Payload)
		if err != nil {
			return malformed(err)
		}
		if ch.mqtt != nil {
			return m.publishMQTT(ch, stored, extentOf(index, s, stored))
		}
		if m.isItemized(flags) {
			return m.publishItemized(ch, flags, stored, extentOf(index, s, stored))
		}
		return m.publish(ch, flags, stored, extentOf(index, s, stored))
	case command.OpStage:
		return ch.stage(extentOf(index, s, s.Payload))
	case command.OpWritten:
		tag, err := command.ParseWritten(s.Payload)
		if err != nil {
			return malformed(err)
		}
		m.written(ch, tag)
		return nil
	case command.OpAck, command.OpNack, command.OpReject:
		settle, err := command.ParseSettle(s.Op, s.Payload)
		if err != nil {
			return malformed(err)
		}
		return m.settle(ch, settle)
	default:
		return malformed(fmt.Errorf("op %d", s.Op))
	}
}

// extentOf locates the end of the current command's payload.
func extentOf(index uint64, s *command.Scanner, end []byte) command.Extent {
	return command.Extent{Index: index, Offset: s.End - uint32(len(end)), Length: uint32(len(end))}
}

// decode stops the machine at a command from a newer build, since skipping it
// would part this replica from the others.
func (m *Machine) decode(s *command.Scanner) command.Command {
	c, err := command.Decode(s.Op, s.Payload)
	m.stop(err)
	return c
}

func malformed(err error) *amqp.Error {
	return amqp.ConnectionError(amqp.InternalError, "unreadable command: %v", err)
}
