package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

func (ch *channel) ackTimeout(q *queueState, c *consumer) command.Millis {
	switch {
	case c != nil && c.AckTimeout != 0:
		return c.AckTimeout
	case q.settings.AckTimeout != queue.Unlimited:
		return q.settings.AckTimeout
	default:
		return max(ch.limits().AckTimeout, 0)
	}
}

// checkAckTimeouts fails the channel if it has held a delivery for too long.
func (m *Machine) checkAckTimeouts(ch *channel) {
	m.budget -= ch.unacked.Len() / 16
	var next command.Millis
	for e := range ch.unacked.All() {
		timeout := e.Delivery.timeout
		if timeout == 0 {
			continue
		}
		due := max(e.Delivery.at, m.state.TermStart) + timeout + 1
		if due <= m.state.Now {
			ch.Overdue = true
			m.failOverdue(ch, e.Delivery.queue, amqp.ChannelError(amqp.PreconditionFailed,
				"delivery acknowledgement on channel %d timed out. Timeout value used: %d ms", ch.Number, timeout))
			return
		}
		next = queue.Earliest(next, due)
	}
	m.timers.set(ch.ID, &ch.Due, next, ch)
}

// failOverdue closes the whole connection of a link that is slow to ack.
// RabbitMQ's links delete their buffer when only the channel is closed.
func (m *Machine) failOverdue(ch *channel, q *queueState, err *amqp.Error) {
	if purpose, _ := q.Arguments.Get("x-internal-purpose"); string(purpose.Data) == "federation" {
		err = amqp.ConnectionError(amqp.ConnectionForced, "%s", err.Text)
	}
	m.fail(ch, 0, err)
}
