package transport

import (
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Handle implements command.Sink. It only queues: the writer does the rest.
func (c *connection) Handle(effects []command.Effect) {
	var closes command.Buffer
	if err := c.guard(func() error { c.queueEffects(effects, &closes); return nil }); err != nil {
		c.mu.Lock()
		c.cutOff(faultOf(err))
		c.mu.Unlock()
	}
	signal(c.writerSignal)
	if !closes.Empty() {
		posted := closes // a copy, so that only a batch with closes allocates
		c.session.Post(&posted)
	}
}

// Ended implements command.Sink.
func (c *connection) Ended(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.ended = true
		c.fail(&fault{cause: unavailable(cause)})
	}
}

func (c *connection) queueEffects(effects []command.Effect, closes *command.Buffer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ch *channel
	for i := range effects {
		e := &effects[i]
		if ch == nil || ch.id != e.Channel || ch.released {
			ch = c.channels[e.Channel]
		}
		switch {
		case e.Reply != nil && e.Reply.Err != nil:
			c.handleFailure(ch, e, closes)
		case e.Channel == 0 && e.Kind == command.Answer:
			c.handleConnectionAnswer(e.Reply)
		case ch != nil:
			c.queueEffect(ch, e)
		}
	}
}

func (c *connection) queueEffect(ch *channel, e *command.Effect) {
	switch e.Kind {
	case command.Deliver, command.GetOk:
		if ch.ending {
			return
		}
		delivery := item{
			ch: ch, kind: e.Kind, tag: e.Tag, redelivered: e.Redelivered, noAck: e.NoAck,
			consumer: e.Name, message: e.Message, data: e.Headers,
		}
		if e.Kind == command.GetOk {
			delivery.remaining = count32(e.Reply.Messages)
		}
		c.outbox.push(&delivery)
		return
	case command.Confirm:
		if waiting := c.outbox.at(ch.openConfirm); waiting != nil && !c.outbox.sealed {
			waiting.tag = e.Tag
		} else {
			ch.openConfirm = c.outbox.push(&item{ch: ch, kind: e.Kind, tag: e.Tag})
		}
		return
	case command.Refuse:
		c.outbox.push(&item{ch: ch, kind: e.Kind, tag: e.Tag})
	case command.Return:
		c.queueReturn(ch, e)
	case command.Cancelled:
		if c.wantsCancels {
			c.sendLocked(ch.number, &amqp.BasicCancel{ConsumerTag: e.Name, NoWait: true})
		}
	case command.Answer:
		if e.Reply.Op == command.OpCloseChannel {
			c.releaseChannel(ch)
		} else if method := replyMethod(e.Reply); method != nil {
			c.sendLocked(ch.number, method)
		}
	case command.ChannelFailed, command.ConnectionFailed: // these carry an error
	}
	ch.openConfirm = 0 // later confirms must not overtake this effect
}

// queueReturn copies the message, which is readable only during Handle.
func (c *connection) queueReturn(ch *channel, e *command.Effect) {
	if c.outbox.sealed {
		return
	}
	if limit := c.server.bounds.unreadBytes; c.outbox.owedBytes+int64(e.Message.BodyBytes) > limit {
		c.cutOff(&fault{cause: amqp.ConnectionError(amqp.ResourceError, "more than %d bytes of returned messages are unread", limit)})
		return
	}
	returned, err := command.Load(c.server.config.Broker, &e.Message, e.Headers)
	if err != nil {
		c.cutOff(&fault{cause: amqp.ConnectionError(amqp.InternalError, "cannot read a returned message: %v", err)})
		return
	}
	c.outbox.push(&item{ch: ch, kind: command.Return, returned: &returned})
}

func (c *connection) handleConnectionAnswer(reply *command.Reply) {
	switch reply.Op {
	case command.OpOpenConnection:
		c.opened = reply
	case command.OpCloseConnection:
		c.closed = true
	default:
	}
	signal(c.readerSignal)
}

func (c *connection) handleFailure(ch *channel, e *command.Effect, closes *command.Buffer) {
	f := &fault{e.Reply.Err, causingMethods[e.Reply.Op]}
	switch {
	case e.Kind == command.ConnectionFailed || e.Channel == 0 || f.cause.Scope == amqp.ScopeConnection:
		c.fail(f)
	case ch != nil:
		// The machine's error came first, whatever the reader has found since.
		ch.fault = f
		ch.end(closes)
	}
}

// fail stops all deliveries and has the reader close the connection. The caller holds the lock.
func (c *connection) fail(f *fault) {
	if c.failure == nil {
		c.failure = f
	}
	c.interruptLocked(f)
}

// cutOff is fail after an effect was lost. It lets no later one out, since a
// confirm without its return would tell the client that the message was routed.
func (c *connection) cutOff(f *fault) {
	c.outbox.sealed = true
	c.fail(f)
}

func count32(n uint64) uint32 { return uint32(min(n, math.MaxUint32)) }
