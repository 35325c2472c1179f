package amqp10

import (
	"cmp"
	"maps"
	"sync/atomic"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// node is what the broker's end of a link is attached to.
type node int

const (
	messageNode node = iota // a queue, an exchange or the anonymous relay
	managementNode
	coordinatorNode
)

// link is the broker's end of one. What is not marked is fixed once it is attached.
type link struct {
	codec   *codec
	session *amqpSession
	name    string
	handle  uint32
	role    proto.Role
	node    node

	channel *session.Channel // of a messageNode
	number  uint16
	owned   string // a queue that goes with the link

	incoming
	outgoing

	closed bool // the reader's own: it has given back all that the link held

	// The writer's own, but the reader may look at detached.
	announced bool
	early     *proto.Error // why it ended before it was announced
	detached  atomic.Bool
}

func (c *codec) handleAttach(s *amqpSession, frame *proto.Frame) error {
	var request proto.Attach
	if err := request.Parse(frame.Fields); err != nil {
		return err
	}
	limit := int(c.conn.Config.ChannelMax)
	switch {
	case request.Handle > c.handleMax():
		return proto.Errorf(proto.FramingError, "handle %d is above handle-max (%d)", request.Handle, c.handleMax())
	case s.links[request.Handle] != nil:
		return c.endSession(s, proto.Errorf(proto.HandleInUse, "handle %d has a link already", request.Handle))
	case c.links >= 2*limit:
		return proto.Errorf(proto.ResourceLimitExceeded, "the client goes on attaching links, and detaches none that were refused")
	}
	l := &link{codec: c, session: s, name: request.Name, handle: request.Handle, role: !request.Role}
	s.links[l.handle] = l
	c.links++

	answer := proto.Attach{
		Name: l.name, Handle: l.handle, Role: l.role, SenderMode: request.SenderMode, ReceiverMode: request.ReceiverMode,
		Source: request.Source, Target: request.Target,
	}
	refusal := c.checkRoom()
	if refusal == nil && l.role == proto.Receiver {
		refusal = c.attachTarget(l, &request, &answer)
	} else if refusal == nil {
		refusal = c.attachSource(l, &request, &answer)
	}
	if refusal != nil {
		return c.refuseLink(l, &answer, errorFor(refusal))
	}
	if l.role == proto.Receiver {
		l.window = l.findWindow()
		l.creditEnd.Store(l.finished + l.window)
	}
	return c.announce(l, &answer, nil)
}

func (c *codec) checkRoom() error {
	if limit := int(c.conn.Config.ChannelMax); c.links+len(c.transactions) > limit {
		return proto.Errorf(proto.ResourceLimitExceeded, "the connection has the maximum (%d) of links and transactions", limit)
	}
	return nil
}

// refuseLink attaches without the broker's terminus, and detaches at once.
func (c *codec) refuseLink(l *link, answer *proto.Attach, cause *proto.Error) error {
	if _, err := c.closeLinks(l); err != nil {
		return err
	}
	if l.role == proto.Receiver {
		answer.Target = proto.Value{}
	} else {
		answer.Source = proto.Value{}
	}
	return c.announce(l, answer, cause)
}

func (c *codec) announce(l *link, answer *proto.Attach, refusal *proto.Error) error {
	frame := answer.AppendFrame(nil, l.session.channel)
	if len(frame) > c.peerFrameMax {
		return proto.Errorf(proto.FrameSizeTooSmall, "the answer to an attach has %d bytes, more than max-frame-size (%d)", len(frame), c.peerFrameMax)
	}
	c.onWriterWith(frame, func(out *transport.Output) error {
		out.Bytes = append(out.Bytes, frame...)
		l.announced = true
		if cause := cmp.Or(refusal, l.early); cause != nil {
			l.writeDetach(out, cause)
			return nil
		}
		if l.role == proto.Receiver {
			return l.writeCredit(out)
		}
		return c.sendBacklog(out, l)
	})
	return nil
}

func (c *codec) openChannel(l *link) {
	l.number = c.numbers.take()
	l.channel = c.conn.Session.OpenContainedChannel(l.number, l)
}

func (c *codec) handleDetach(s *amqpSession, frame *proto.Frame) error {
	var request proto.Detach
	if err := request.Parse(frame.Fields); err != nil {
		return err
	}
	l := s.links[request.Handle]
	if l == nil {
		return c.endForHandle(s, request.Handle)
	}
	delete(s.links, l.handle)
	c.links--
	dropped, err := c.closeLinks(l)
	if err != nil {
		return err
	}
	c.onWriter(func(out *transport.Output) error {
		if !l.detached.Load() {
			answer := proto.Detach{Handle: l.handle, Closed: request.Closed, Cause: dropped}
			out.Bytes = answer.AppendFrame(out.Bytes, s.channel)
		}
		l.silence()
		l.forgetUnsettled()
		return nil
	})
	return nil
}

// failLink ends a link for an error that the reader has found. Its handle is in use until the client answers.
func (c *codec) failLink(l *link, cause *proto.Error) error {
	if _, err := c.closeLinks(l); err != nil {
		return err
	}
	c.onWriter(func(out *transport.Output) error {
		l.writeDetach(out, cause)
		return nil
	})
	return nil
}

// closeLinks gives back what the links hold, and waits until that has applied.
// Dropped tells of messages that an alarm had held back.
func (c *codec) closeLinks(links ...*link) (dropped *proto.Error, err error) {
	var closing []*link
	for _, l := range links {
		if l.closed {
			continue
		}
		l.closed = true
		closing = append(closing, l)
		c.dropParts(l)
		if l.channel != nil {
			l.channel.Close()
			c.numbers.giveBack(l.number)
		}
	}
	dropped = droppedInAlarm(c.dropHeldOfClosed())
	for _, l := range closing {
		if l.node == coordinatorNode {
			c.rollBackAllOf(l)
		}
		if l.channel != nil {
			_ = l.channel.AwaitReleased() // its error is the session's
		}
		if l.owned != "" {
			_, _ = c.administer(command.DeleteQueue{Name: l.owned}) // at worst it goes with the connection
		}
	}
	return dropped, c.conn.Session.Err()
}

// writeDetach ends a link from the broker's side, once.
func (l *link) writeDetach(out *transport.Output, cause *proto.Error) {
	if !l.announced {
		l.early = cmp.Or(l.early, cause)
		return
	}
	if !l.detached.Load() {
		detach := proto.Detach{Handle: l.handle, Closed: true, Cause: cause}
		out.Bytes = detach.AppendFrame(out.Bytes, l.session.channel)
		l.silence()
	}
}

// silence makes the writer say no more of a link.
func (l *link) silence() {
	l.detached.Store(true)
	for l.node == managementNode && l.backlog.len() > 0 {
		l.codec.unreadReplyBytes -= len(l.backlog.pop().Data)
	}
	l.backlog, l.partial = fifo[session.Event]{}, nil
}

func (l *link) forgetUnsettled() {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.role == proto.Sender {
		maps.DeleteFunc(s.unsettled, func(_ uint32, u unsettled) bool { return u.link == l })
	}
}
