package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

var errNoRoute = amqp.ChannelError(amqp.NoRoute, "the message reached no queue")

// publishItemized answers a publish by itself, and spares the channel if it is refused.
func (m *Machine) publishItemized(ch *channel, flags command.PublishFlags, stored []byte, at command.Extent) *amqp.Error {
	staged, stagedBytes := ch.Staged, ch.StagedBytes
	if flags&command.WithoutPrefix != 0 && len(staged) > 0 {
		ch.Staged, ch.StagedBytes = staged[1:], stagedBytes-staged[0].Length
	}
	switch err := m.publish(ch, flags, stored, at); {
	case err == nil && m.outcome != finished: // it will be run again
		ch.Staged, ch.StagedBytes = staged, stagedBytes
	case err == nil:
		if ch.Transactional {
			m.confirm(ch)
		}
	case err == errNoRoute || err.Scope == amqp.ScopeChannel && !ch.Transactional:
		ch.Staged, ch.StagedBytes = nil, 0
		effect := m.emit(ch.at, command.Refuse)
		ch.Published++
		if effect != nil {
			effect.Tag, effect.Reply = ch.Published, &command.Reply{Op: command.OpPublish, Err: err}
		}
	default:
		return err // the rest of a transaction must not commit without it
	}
	return nil
}

func (m *Machine) isItemized(flags command.PublishFlags) bool {
	return flags&command.Itemized != 0 && m.has(amqp10Messages)
}

func (m *Machine) checkTarget(ch *channel, c command.CheckTarget) *amqp.Error {
	conn, v := ch.connection, ch.connection.vhost
	if err := conn.allow(write, "exchange", c.Exchange); err != nil {
		return err
	}
	switch x := v.exchanges.get(c.Exchange); {
	case x == nil:
		return v.notFound("exchange", c.Exchange)
	case x.Internal:
		return amqp.ChannelError(amqp.AccessRefused, "cannot publish to internal %s", x.describe())
	case c.Queue != "" && v.queues.get(c.Queue) == nil:
		return v.notFound("queue", c.Queue)
	}
	return nil
}
