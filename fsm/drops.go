package fsm

import "github.com/warren-broker/warren/internal/command"

// dropFromQueue counts messages that a queue loses. One that has been deleted
// may not even know its vhost.
func (m *Machine) dropFromQueue(q *queueState, reason command.DropReason, messages int) {
	switch {
	case !m.has(dropsCounted) || messages == 0:
	case q.deleted:
		m.state.Drops[reason] += uint64(messages)
	default:
		q.useFeatures().Drops[reason] += uint64(messages)
		q.features.lastDrop.Note(m.state.Wall, reason)
		m.dropFromVHost(q.vhost, reason, messages)
	}
}

func (m *Machine) dropFromExchange(x *exchange, reason command.DropReason, messages int) {
	if m.has(dropsCounted) {
		x.touch()
		x.Drops[reason] += uint64(messages)
		x.lastDrop.Note(m.state.Wall, reason)
		m.dropFromVHost(x.vhost, reason, messages)
	}
}

func (m *Machine) dropFromVHost(v *vhost, reason command.DropReason, messages int) {
	if m.has(dropsCounted) {
		v.Drops[reason] += uint64(messages)
		m.state.Drops[reason] += uint64(messages)
	}
}
