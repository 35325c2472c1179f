package session

import (
	"context"
	"crypto/rand"
	"encoding/base64"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Channel is an ordered stream of calls, with its own consumers, delivery tags
// and confirms. A command that the machine refuses ends its channel, and those
// behind it are dropped.
//
// However a channel ends, its deliveries stop, CloseChannel goes through the
// log, and the answer to that brings the event Failed, Closed or both.
type Channel struct {
	// Owner is the protocol's own record of the channel, which events lead back to.
	Owner any

	session *Session
	id      command.ChannelID

	// The reader's own.
	draft        *draft              // the message being received
	knownOffered command.DeliveryTag // a copy of offered, which may lag
	replyTag     string              // of the direct reply-to consumer
	replyAddress []byte
	publishes    bool

	// The writer's own.
	confirmed uint64 // the last publish that was confirmed or refused
	reported  command.DeliveryTag
	toReport  command.DeliveryTag

	// Under the session's lock.
	offered     command.DeliveryTag // the last that the writer has taken
	openConfirm uint64              // the outbox position of a confirm that a later one may replace
	err         error
	ending      bool // CloseChannel is on its way
	released    bool // and has been applied
	closeWanted bool
	paced       bool // set before its first delivery, so the writer reads it without the lock
	calling     bool // the next answer goes to Call
	answer      *command.Reply
}

var channelOpened = &command.Reply{Op: command.OpOpenChannel}

// OpenChannel starts a channel, which can be used at once. Lists show it under
// number. It is Answered without the log, unless a quota may refuse it.
func (s *Session) OpenChannel(number uint16, owner any) *Channel {
	s.lastChannel++
	ch := &Channel{Owner: owner, session: s, id: s.lastChannel}
	s.mu.Lock()
	s.channels[ch.id] = ch
	if !s.channelsLimited {
		s.queue(&Event{Kind: Answered, Channel: ch, Reply: channelOpened})
	}
	s.mu.Unlock()
	s.add(ch.id, command.OpenChannel{Number: number}, !s.channelsLimited)
	return ch
}

// Request sends a command, which is Answered unless noWait is set. The session
// fills in Consume.ReplyToken and Recover.Written. An error means that nothing was sent.
func (ch *Channel) Request(c command.Command, noWait bool) error {
	if err := ch.session.admit(c); err != nil {
		return err
	}
	ch.session.add(ch.id, ch.complete(c), noWait)
	return nil
}

// complete adds what only the session knows, and notes what it must remember.
func (ch *Channel) complete(c command.Command) command.Command {
	switch c := c.(type) {
	case command.Consume:
		if c.Queue == command.ReplyTo {
			c.ReplyToken = RandomToken()
			ch.replyTag, ch.replyAddress = c.Tag, []byte(command.ReplyAddress(c.ReplyToken))
			return c
		}
	case command.Cancel:
		if c.Tag == ch.replyTag {
			ch.replyTag, ch.replyAddress = "", nil
		}
	case command.Recover:
		return command.Recover{Written: ch.lastOffered()}
	}
	return c
}

// Settle acks, nacks or rejects deliveries. With command.Everything it takes all
// that the client can have seen. It refuses other tags, since the machine runs
// ahead of the writer.
func (ch *Channel) Settle(s command.Settle) error {
	switch {
	case s.Flags&command.Everything != 0:
		last := ch.lastOffered()
		if last == 0 {
			return nil
		}
		s.First, s.Last = last, last
		s.Flags |= command.Multiple
	case s.First == 0 || s.First > s.Last:
		return unknownTag(s.First)
	case s.Last > ch.knownOffered && s.Last > ch.lastOffered():
		return unknownTag(s.Last)
	}
	ch.session.buffer().Settle(ch.id, s)
	ch.session.submitIfFull()
	return nil
}

func unknownTag(tag command.DeliveryTag) error {
	return amqp.ChannelError(amqp.PreconditionFailed, "unknown delivery tag %d", tag)
}

func (ch *Channel) lastOffered() command.DeliveryTag {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	ch.knownOffered = ch.offered
	return ch.offered
}

// Close ends the channel at the client's wish. The event Closed vouches for all
// calls before it.
func (ch *Channel) Close() {
	s := ch.session
	ch.Discard()
	s.mu.Lock()
	ch.closeWanted = true
	if ch.released {
		s.queue(&Event{Kind: Closed, Channel: ch})
	} else {
		ch.end(s.buffer())
	}
	s.mu.Unlock()
	s.submitIfFull()
}

// Fail ends the channel for an error that the reader found. The event Failed
// brings it back, or an earlier error of the machine's.
func (ch *Channel) Fail(cause error) {
	s := ch.session
	ch.Discard()
	s.mu.Lock()
	if !ch.ending {
		ch.err = cause
		ch.end(s.buffer())
	}
	s.mu.Unlock()
	s.submitIfFull()
}

// Discard frees what the reader holds for a channel that the machine has ended.
// Close and Fail do so themselves.
func (ch *Channel) Discard() {
	ch.dropDraft()
	if ch.publishes {
		ch.publishes = false
		ch.session.publishers--
		ch.session.config.Meter.AddPublishers(-1)
	}
}

// end stops the channel's deliveries, and adds its CloseChannel unless one is
// on its way. The caller holds the lock.
func (ch *Channel) end(commands *command.Buffer) {
	if !ch.ending {
		ch.ending = true
		commands.Add(ch.id, command.CloseChannel{Written: ch.offered})
	}
}

// ChannelState tells how far a channel is from its end.
type ChannelState struct {
	Ending   bool  // it delivers nothing more
	Released bool  // its last events are queued
	Err      error // why it failed, if it did
}

// State may be called by any goroutine.
func (ch *Channel) State() ChannelState {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	return ChannelState{Ending: ch.ending, Released: ch.released, Err: ch.err}
}

// AwaitReleased follows Close or Fail. It returns the session's reason to stop, if one comes first.
func (ch *Channel) AwaitReleased() error {
	s := ch.session
	s.submit()
	s.await(context.Background(), func() bool { return ch.released || s.stop != nil })
	return s.Err()
}

// RandomToken has the length and the alphabet of RabbitMQ's generated names.
func RandomToken() string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	return base64.RawURLEncoding.EncodeToString(random[:])
}
