package amqp10

import (
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

// meter is the credit of a link whose deliveries the machine does not count:
// one with filter expressions, or for management replies. It is the writer's own.
type meter struct {
	count, credit uint32
	drain         bool
	probing       bool // the machine has been asked whether the stream has more
}

// handleCredit takes the flow of a link on which the client receives.
func (c *codec) handleCredit(l *link, flow *proto.Flow) error {
	grant := command.Credit{
		Tag: l.tag, Count: flow.DeliveryCount.Value, Grant: flow.LinkCredit.Value, Drain: flow.Drain, Again: !flow.LinkCredit.Set,
	}
	if !l.metered {
		return l.channel.Request(grant, !flow.Drain && !flow.Echo)
	}
	echo := flow.Echo
	c.onWriter(func(out *transport.Output) error {
		if m := &l.meter; !grant.Again {
			m.credit, m.drain = grant.Grant-min(m.count-grant.Count, grant.Grant), grant.Drain
		}
		if err := c.sendBacklog(out, l); err != nil || !echo {
			return err
		}
		return l.writeMeter(out, false)
	})
	return nil
}

// writeCreditState passes on the machine's answer to a grant, behind the deliveries that it brought.
func (l *link) writeCreditState(out *transport.Output, reply *command.Reply) error {
	switch state := reply.Credit; {
	case state == nil: // the queue is gone, and so the link will be
		return nil
	case l.metered:
		l.meter.probing = false
		if l.meter.drain && !state.More {
			return l.writeMeter(out, true)
		}
		return nil
	case state.Drain && state.More:
		l.channel.Post(command.Credit{Tag: l.tag, Again: true})
		return nil
	default:
		return l.session.writeFlow(out, proto.Flow{
			Handle: proto.Some(l.handle), DeliveryCount: proto.Some(state.Count), LinkCredit: proto.Some(state.Left),
			Available: proto.Some(uint32(min(reply.Messages, openWindow))), Drain: state.Drain,
		})
	}
}

// continueDrain follows whatever a metered link has sent.
func (l *link) continueDrain(out *transport.Output) error {
	switch m := &l.meter; {
	case !m.drain || l.partial != nil:
	case m.credit == 0 || l.channel == nil && l.backlog.len() == 0:
		return l.writeMeter(out, true)
	case l.channel != nil && !m.probing:
		m.probing = true
		l.channel.Post(command.Credit{Tag: l.tag, Again: true})
	}
	return nil
}

func (l *link) writeMeter(out *transport.Output, drained bool) error {
	m := &l.meter
	if l.detached.Load() {
		return nil
	}
	if drained {
		m.count += m.credit
		m.credit, m.drain = 0, false
	}
	return l.session.writeFlow(out, proto.Flow{
		Handle: proto.Some(l.handle), DeliveryCount: proto.Some(m.count), LinkCredit: proto.Some(m.credit), Drain: drained,
	})
}
