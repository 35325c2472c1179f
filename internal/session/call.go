package session

import (
	"context"

	"github.com/warren-broker/warren/internal/command"
)

// OpenContainedChannel is OpenChannel for a protocol in which no refused command
// ends the connection. It is not Answered, and needs machine version 2.
func (s *Session) OpenContainedChannel(number uint16, owner any) *Channel {
	s.lastChannel++
	ch := &Channel{Owner: owner, session: s, id: s.lastChannel}
	s.mu.Lock()
	s.channels[ch.id] = ch
	s.mu.Unlock()
	s.add(ch.id, command.OpenChannel{Number: number, Contained: true}, true)
	return ch
}

// ID names the channel in a command.CommitAcross.
func (ch *Channel) ID() command.ChannelID { return ch.id }

// ReplyAddress is the routing key of the channel's direct reply-to consumer, if it has one.
func (ch *Channel) ReplyAddress() string { return string(ch.replyAddress) }

// NodeName is that of the node that serves the session. It follows Attach.
func (s *Session) NodeName() (name string) {
	s.config.Broker.Query(func(view command.View) {
		for _, epoch := range view.Epochs() {
			if epoch.ID == s.log.Epoch() {
				name = epoch.NodeName
			}
		}
	})
	return name
}

// Call sends a command and waits for its reply, which brings no event. No other
// request of the channel may be unanswered. The error is the channel's, once
// that has ended, or else the session's reason to stop.
func (ch *Channel) Call(c command.Command) (*command.Reply, error) {
	s := ch.session
	if err := s.admit(c); err != nil {
		return nil, err
	}
	s.mu.Lock()
	ch.calling, ch.answer = true, nil
	s.mu.Unlock()
	s.add(ch.id, ch.complete(c), false)
	s.submit()
	var answer *command.Reply
	var refusal error
	s.await(context.Background(), func() bool {
		answer, refusal = ch.answer, ch.err
		return answer != nil || ch.released || s.stop != nil
	})
	if answer != nil {
		return answer, nil
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	return nil, refusal
}

// Post is Request for a small command of the writer's. It does not keep its
// order with the reader's commands.
func (ch *Channel) Post(c command.Command) {
	var commands command.Buffer
	commands.Add(ch.id, c)
	ch.session.log.Post(&commands)
}

// Notify queues an event of kind Notified, by which the reader hands work to its
// Writer in order with all else. Data counts as unread by the client meanwhile.
func (s *Session) Notify(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue(&Event{Kind: Notified, Data: data})
}
