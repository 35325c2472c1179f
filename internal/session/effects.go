package session

import (
	"cmp"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// sink is a session as the goroutine that applies the log sees it. It only
// queues: the writer does the rest.
type sink struct{ *Session }

func (s sink) Handle(effects []command.Effect) {
	var closes command.Buffer
	s.queueEffects(effects, &closes)
	signal(s.writerSignal)
	if !closes.Empty() {
		posted := closes // a copy, so that only a batch with closes allocates
		s.log.Post(&posted)
	}
}

func (s sink) Ended(cause error) { s.lose(cmp.Or(cause, command.ErrUnavailable)) }

// lose ends a session whose unanswered commands may or may not have applied.
func (s *Session) lose(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.lost == nil {
		s.lost = cause
		s.fail(Unavailable(cause))
	}
}

func (s *Session) queueEffects(effects []command.Effect, closes *command.Buffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config.Panicked != nil {
		defer func() {
			if cause := recover(); cause != nil {
				s.cutOff(s.config.Panicked(cause))
			}
		}()
	}
	var ch *Channel
	for i := range effects {
		e := &effects[i]
		if ch == nil || ch.id != e.Channel || ch.released {
			ch = s.channels[e.Channel]
		}
		switch {
		case e.Kind == command.ConnectionFailed:
			s.fail(&Failure{Cause: e.Reply.Err, Op: e.Reply.Op})
		case ch != nil:
			s.queueEffect(ch, e, closes)
		case e.Channel == 0 && e.Kind == command.Answer:
			s.handleAnswer(e.Reply)
		}
	}
}

func (s *Session) queueEffect(ch *Channel, e *command.Effect, closes *command.Buffer) {
	switch e.Kind {
	case command.Deliver, command.GetOk:
		s.queueDelivery(ch, e)
		return
	case command.Confirm:
		s.queueConfirm(ch, e.Tag)
		return
	case command.Refuse:
		s.outbox.push(&Event{Kind: Refused, Channel: ch, Tag: e.Tag, Reply: e.Reply})
	case command.Return:
		s.queueReturn(ch, e)
	case command.Cancelled:
		s.outbox.push(&Event{Kind: Cancelled, Channel: ch, Consumer: e.Name})
	case command.Answer:
		switch {
		case e.Reply.Op == command.OpCloseChannel:
			s.release(ch)
		case ch.calling:
			ch.calling, ch.answer = false, e.Reply
			s.Wake()
		default:
			s.outbox.push(&Event{Kind: Answered, Channel: ch, Reply: e.Reply})
		}
	case command.ChannelFailed:
		// The machine's error came first, whatever the reader has found since.
		ch.err = &Failure{Cause: e.Reply.Err, Op: e.Reply.Op}
		ch.end(closes)
	}
	ch.openConfirm = 0 // later confirms must not overtake this effect
}

func (s *Session) queueDelivery(ch *Channel, e *command.Effect) {
	if ch.ending {
		return
	}
	delivery := Event{
		Kind: Delivered, Channel: ch, Tag: e.Tag, Redelivered: e.Redelivered, NoAck: e.NoAck, Count: e.Returns,
		Consumer: e.Name, Reply: e.Reply, Data: e.Headers, stored: e.Message,
	}
	if e.Kind == command.GetOk {
		delivery.Kind = Got
	}
	s.outbox.push(&delivery)
}

// queueConfirm joins the confirm to one that still waits, if it can.
func (s *Session) queueConfirm(ch *Channel, tag uint64) {
	if waiting := s.outbox.at(ch.openConfirm); waiting != nil && !s.outbox.sealed {
		waiting.Tag = tag
		return
	}
	ch.openConfirm = s.outbox.push(&Event{Kind: Confirmed, Channel: ch, Tag: tag})
}

// queueReturn copies the message, which is readable only during Handle.
func (s *Session) queueReturn(ch *Channel, e *command.Effect) {
	if s.outbox.sealed {
		return
	}
	if limit := s.config.Limits.UnreadBytes; s.outbox.owedBytes+int64(e.Message.BodyBytes) > limit {
		s.cutOff(amqp.ConnectionError(amqp.ResourceError, "more than %d bytes of returned messages are unread", limit))
		return
	}
	returned, err := command.Load(s.config.Broker, &e.Message, e.Headers)
	if err != nil {
		s.cutOff(amqp.ConnectionError(amqp.InternalError, "cannot read a returned message: %v", err))
		return
	}
	s.outbox.push(&Event{Kind: Returned, Channel: ch, Message: &Message{
		Exchange: returned.Exchange, RoutingKey: returned.RoutingKey, Properties: returned.Properties,
		BodyBytes: uint64(len(returned.Body)), tail: returned.Body,
	}})
}

// release tells the client, now that CloseChannel has been applied.
func (s *Session) release(ch *Channel) {
	ch.released = true
	delete(s.channels, ch.id)
	s.Wake()
	// A client that closes right after a bad publish learns of it only from this order.
	if ch.err != nil {
		s.outbox.push(&Event{Kind: Failed, Channel: ch})
	}
	// A failed session's last publishes were dropped, and Closed would vouch for them.
	if ch.closeWanted && s.failure == nil {
		s.outbox.push(&Event{Kind: Closed, Channel: ch})
	}
}

// handleAnswer takes an answer that belongs to no channel.
func (s *Session) handleAnswer(reply *command.Reply) {
	switch reply.Op {
	case command.OpOpenConnection:
		s.opened = reply
	case command.OpCloseConnection:
		s.closed = true
	default:
		s.outbox.push(&Event{Kind: Answered, Reply: reply})
	}
	s.Wake()
}

// fail stops all deliveries and has the reader close the session. The caller holds the lock.
func (s *Session) fail(cause error) {
	if s.failure == nil {
		s.failure = cause
	}
	s.stopLocked(cause)
	s.Wake()
	signal(s.writerSignal)
}

// cutOff is fail after an effect was lost. It lets no later one out, since a
// confirm without its return would tell the client that the message was routed.
func (s *Session) cutOff(cause error) {
	s.outbox.sealed = true
	s.fail(cause)
}
