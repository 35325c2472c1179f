package fsm

import "github.com/warren-broker/warren/internal/amqp"

// This file is what the machine holds back while a node is short of memory.
// Whatever frees memory goes on, so that the cluster can recover.
const (
	// A channel still gets so many unacked deliveries, for those who ack in batches.
	unackedWhileShort = 10_000

	// A queue with fewer ready messages is being read, or takes little memory.
	backedUpMessages = 16

	// Publishers are blocked by their nodes. What they have sent by then may
	// still reach so many queues that are backed up.
	publishCopiesWhileShort = 16

	consumerArgumentBytesWhileShort = 1024
)

// noteAlarms follows a change to any epoch's alarms.
func (m *Machine) noteAlarms() {
	wasShort := m.state.ShortOfMemory
	m.state.ShortOfMemory = false
	for _, e := range m.open {
		m.state.ShortOfMemory = m.state.ShortOfMemory || e.MemoryAlarm && m.has(memoryLimitHolds)
	}
	if !wasShort || m.state.ShortOfMemory {
		return
	}
	for _, e := range m.open {
		for conn := range e.connections.all() {
			for _, ch := range conn.channels {
				if ch.unacked.Len() >= unackedWhileShort && !ch.Failed {
					m.timers.set(ch.ID, &ch.Due, m.state.Now, ch)
				}
			}
		}
	}
}

// hasMemoryFor tells whether a message may enter its queues, if it may add to so many that are backed up.
func (m *Machine) hasMemoryFor(queues []*queueState, backedUp int) bool {
	if !m.state.ShortOfMemory {
		return true
	}
	for _, q := range queues {
		if q.length() >= backedUpMessages {
			backedUp--
		}
	}
	return backedUp >= 0
}

// checkMemory refuses a new object.
func (m *Machine) checkMemory(kind string) *amqp.Error {
	if !m.state.ShortOfMemory {
		return nil
	}
	return amqp.ChannelError(amqp.ResourceError, "cannot make a new %s while a node is low on memory", kind)
}

// mostUnacked is the limit on a channel's deliveries now.
func (ch *channel) mostUnacked() int {
	if e := ch.at.epoch; e.machine.state.ShortOfMemory {
		return min(e.Limits.UnackedPerChannel, unackedWhileShort)
	}
	return ch.limits().UnackedPerChannel
}

// resumeAfterAlarm is for a channel's timer, which noteAlarms sets.
func (m *Machine) resumeAfterAlarm(ch *channel) {
	if m.has(memoryLimitHolds) {
		m.resume(ch)
	}
}
