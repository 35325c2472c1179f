package fsm

import "github.com/warren-broker/warren/internal/command"

// address is where an effect goes.
type address struct {
	epoch      *epoch
	connection command.ConnectionID
	channel    command.ChannelID
}

// emit adds an effect for the caller to fill in. It returns nil if the address
// is on another node.
func (m *Machine) emit(to address, kind command.EffectKind) *command.Effect {
	if kind != command.Deliver {
		m.flushConfirm()
	}
	if !to.epoch.observed {
		return nil
	}
	m.out = append(m.out, command.Effect{Epoch: to.epoch.ID, Connection: to.connection, Channel: to.channel, Kind: kind})
	return &m.out[len(m.out)-1]
}

func (m *Machine) emitReply(to address, kind command.EffectKind, reply command.Reply) {
	if effect := m.emit(to, kind); effect != nil {
		effect.Reply = new(reply)
	}
}

// confirm counts a publish as taken. A run of them shares one effect.
func (m *Machine) confirm(ch *channel) {
	if m.confirming != ch {
		m.flushConfirm()
		m.confirming = ch
	}
	ch.Published++
	m.count(ch, nil, command.Confirmed)
}

func (m *Machine) refuse(ch *channel) {
	effect := m.emit(ch.at, command.Refuse)
	ch.Published++
	if effect != nil {
		effect.Tag = ch.Published
	}
}

func (m *Machine) flushConfirm() {
	ch := m.confirming
	if ch == nil {
		return
	}
	m.confirming = nil
	if effect := m.emit(ch.at, command.Confirm); effect != nil {
		effect.Tag = ch.Published
	}
}

// count records an event for a channel, a queue, or both.
func (m *Machine) count(ch *channel, q *queueState, counter command.Counter) {
	if ch != nil {
		ch.Counters[counter]++
	}
	switch {
	case q == nil:
		ch.connection.vhost.Counters[counter]++
		m.state.Traffic[command.Classic][counter]++
		ch.connection.countTraffic(command.Classic, counter, 1)
	case !q.deleted:
		q.touch()
		q.Counters[counter]++
		q.vhost.Counters[counter]++
		m.state.Traffic[q.Type][counter]++
		if ch != nil {
			ch.connection.countTraffic(q.Type, counter, 1)
		}
	}
}
