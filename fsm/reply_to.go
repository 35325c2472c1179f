package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// createReplyQueue backs a direct reply-to address with a queue that nobody
// lists and that goes with its consumer. So replies cross nodes as any message does.
func (m *Machine) createReplyQueue(ch *channel, c command.Consume) (*queueState, *amqp.Error) {
	v, name := ch.connection.vhost, command.ReplyAddress(c.ReplyToken)
	switch {
	case !c.NoAck:
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.replyTo != nil || v.queues.get(name) != nil:
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "reply consumer already set")
	}
	return m.addQueue(v, queueRecord{ID: m.newID(), Queue: command.Queue{Name: name, AutoDelete: true}, Reply: true}), nil
}

// declareReplyQueue lets a server ask whether the caller still waits.
func (v *vhost) declareReplyQueue(name string) (command.Reply, *amqp.Error) {
	if name != command.ReplyTo && v.queues.get(name) == nil {
		return command.Reply{}, v.notFound("queue", name)
	}
	return command.Reply{Name: name, Consumers: 1, Existed: true}, nil
}
