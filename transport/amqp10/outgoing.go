package amqp10

import (
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
	"github.com/warren-broker/warren/transport/amqp10/filter"
)

// outgoing is the part of a link on which the client receives.
type outgoing struct {
	tag             string // of its consumer
	sendsSettled    bool
	maxMessageBytes uint64
	defaultOutcome  proto.Value
	filters         []filter.Filter
	metered         bool

	// The writer's own.
	meter   meter
	partial *transmission // the first of the backlog, if the client's window closed in the middle of it
	waits   bool          // it is among its session's waiting

	// backlog is what waits for the client's window or for credit: deliveries,
	// whose bodies stay in the store, answers to grants, and management replies.
	// The machine's window bounds it.
	backlog fifo[session.Event]

	barriers fifo[task] // under the codec's lock
}

// send writes an event, or keeps it until it can be written.
func (c *codec) send(out *transport.Output, l *link, e *session.Event) error {
	if l.detached.Load() {
		return nil
	}
	if !l.announced || l.backlog.len() > 0 {
		if e.Kind == session.Answered && l.backlog.len() > 0 && l.backlog.last().Kind == session.Answered {
			l.backlog.dropLast() // the later answer says all
		}
		l.backlog.push(*e)
		return nil
	}
	done, err := c.trySend(out, l, e)
	if err != nil {
		return err
	}
	if !done {
		l.backlog.push(*e)
	}
	return l.continueDrain(out)
}

func (c *codec) sendBacklog(out *transport.Output, l *link) error {
	for l.backlog.len() > 0 {
		done, err := c.trySend(out, l, l.backlog.first())
		if err != nil || l.detached.Load() {
			return err
		}
		if !done {
			break
		}
		l.backlog.pop()
	}
	return l.continueDrain(out)
}

// resumeSession serves the links that wait, in turn. One that stopped in the
// middle of a message stays first, as not every client can take two at once.
func (c *codec) resumeSession(out *transport.Output, s *amqpSession) error {
	for s.waiting.len() > 0 && s.hasWindow() {
		l := *s.waiting.first()
		if err := c.sendBacklog(out, l); err != nil {
			return err
		}
		if l.partial != nil {
			continue
		}
		s.waiting.pop()
		l.waits = false
		if l.backlog.len() > 0 && l.hasCredit() {
			l.waitForWindow()
		}
	}
	return nil
}

func (l *link) hasCredit() bool { return !l.metered || l.meter.credit > 0 }

func (l *link) waitForWindow() {
	if !l.waits {
		l.waits = true
		l.session.waiting.push(l)
	}
}

// hasTurn tells whether the link may write a transfer now. If not, a later flow lets it.
func (l *link) hasTurn() bool {
	s := l.session
	if l.partial == nil && !l.hasCredit() {
		return false
	}
	if s.waiting.len() > 0 && *s.waiting.first() != l || !s.hasWindow() {
		l.waitForWindow()
		return false
	}
	return true
}

func (c *codec) trySend(out *transport.Output, l *link, e *session.Event) (done bool, err error) {
	if e.Kind == session.Answered {
		return true, l.writeCreditState(out, e.Reply)
	}
	if !l.hasTurn() {
		return false, nil
	}
	if e.Kind == session.Notified {
		done, err = c.transmitReply(out, l, e.Data)
		if done {
			c.unreadReplyBytes -= len(e.Data)
		}
	} else if !c.conn.Session.Read(e, func(m *session.Message) { done, err = c.transmitDelivery(out, l, e, m) }) {
		l.partial = nil // its channel is ending, and takes it back
		return true, nil
	}
	if !done {
		l.waitForWindow()
	}
	return done, err
}
