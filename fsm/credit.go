package fsm

import "github.com/warren-broker/warren/internal/command"

// linkCredit takes the place of a prefetch, for a consumer whose client says
// how many more deliveries it wants. Settling gives none of it back.
type linkCredit struct {
	On          bool
	Count, Left uint32
	Drain       bool
}

func (c *linkCredit) spend() {
	c.Count++
	if c.Left != command.EndlessCredit {
		c.Left--
	}
}

// grant takes off the deliveries that the client had not seen when it asked.
func (c *linkCredit) grant(g command.Credit) {
	c.Left, c.Drain = g.Grant, g.Drain
	if g.Grant != command.EndlessCredit {
		c.Left -= min(c.Count-g.Count, g.Grant)
	}
}

// giveCredit does nothing for a consumer that has lost its queue meanwhile.
func (m *Machine) giveCredit(ch *channel, g command.Credit) command.Reply {
	c := ch.consumers[g.Tag]
	if c == nil || !c.Credit.On {
		return command.Reply{}
	}
	if !g.Again {
		c.Credit.grant(g)
	}
	m.offerTurn(c)
	m.resume(ch)
	m.dispatchWoken()
	more := c.hasMoreToCome()
	if c.Credit.Drain && !more {
		c.Credit.Count += c.Credit.Left
		c.Credit.Left = 0
	}
	return command.Reply{
		Messages: c.available(),
		Credit:   &command.CreditState{Count: c.Credit.Count, Left: c.Credit.Left, Drain: c.Credit.Drain, More: more},
	}
}

// hasMoreToCome tells whether only the channel's window or the entry's budget holds deliveries back.
func (c *consumer) hasMoreToCome() bool {
	return c.Credit.Left > 0 && c.available() > 0 && c.isActive() && !c.channel.Paused && (c.NoAck || c.channel.hasPrefetch())
}

func (c *consumer) available() uint64 {
	if offset := c.offset(); offset != nil {
		return c.queue.features.stream.Next() - *offset
	}
	return uint64(c.queue.ready.Len())
}
