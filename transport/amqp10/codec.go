// Package amqp10 speaks AMQP 1.0: it turns frames into calls of a session, and
// the session's events into frames. The wire format is in internal/amqp10.
//
// Each link, and each transaction, has a session.Channel of its own, so a
// refused command ends only that. The reader waits for the log when it attaches
// or detaches a link, or serves a management request, which keeps those in order.
// It never waits for a message. All frames are made by the writer, to which the
// reader hands tasks.
//
// It may import transport, internal/amqp, internal/amqp10, internal/command and internal/session.
package amqp10

import (
	"errors"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// Protocol is AMQP 1.0. It shares its ports with AMQP 0-9-1.
var Protocol = transport.Protocol{
	Name:    "AMQP 1.0",
	Headers: []string{proto.SASLHeader, proto.Header, proto.TLSHeader},
	NewCodec: func(conn *transport.Conn) transport.Codec {
		return &codec{conn: conn, sessions: map[uint16]*amqpSession{}, transactions: map[string]*transaction{}}
	},
}

// codec is one connection's transport.Codec.
type codec struct {
	conn *transport.Conn

	// These are fixed by the end of the handshake.
	phase        phase
	peerFrameMax int
	nodeName     string

	// The reader's own.
	sessions        map[uint16]*amqpSession
	links           int // handles in use, in all sessions
	numbers         numbers
	admin           *session.Channel // for commands that belong to no link
	transactions    map[string]*transaction
	lastTransaction uint64
	bufferedBytes   int64 // of unfinished and held messages
	held            held
	converter       proto.Converter
	stored          []byte
	disposed        []disposed

	// The writer's own.
	head, footer     []byte
	answered         []awaited
	unreadReplyBytes int // in the backlogs of management links

	mu    sync.Mutex
	tasks fifo[task]
}

// task is work for the writer.
type task func(out *transport.Output) error

// onWriter runs a task behind all that waits for the client.
func (c *codec) onWriter(t task) { c.onWriterWith(nil, t) }

// onWriterWith is onWriter for a task that holds data, which counts as unread by the client.
func (c *codec) onWriterWith(data []byte, t task) {
	c.mu.Lock()
	c.tasks.push(t)
	c.mu.Unlock()
	c.conn.Session.Notify(data)
}

// Encode implements transport.Codec.
func (c *codec) Encode(out *transport.Output, e *session.Event) error {
	if e.Kind == session.Notified {
		c.mu.Lock()
		next := c.tasks.pop()
		c.mu.Unlock()
		return next(out)
	}
	if e.Channel == nil {
		return nil
	}
	switch owner := e.Channel.Owner.(type) {
	case *link:
		return c.encodeForLink(out, owner, e)
	case *transaction:
		c.answerPublishes(out, &owner.publishes, e)
	}
	return nil
}

func (c *codec) encodeForLink(out *transport.Output, l *link, e *session.Event) error {
	switch e.Kind {
	case session.Confirmed, session.Refused:
		c.answerPublishes(out, &l.publishes, e)
	case session.Delivered:
		return c.send(out, l, e)
	case session.Answered:
		if e.Reply.Op == command.OpCredit {
			return c.send(out, l, e)
		}
		return c.passBarrier(out, l)
	case session.Cancelled:
		l.writeDetach(out, proto.Errorf(proto.ResourceDeleted, "the queue of this link has been deleted"))
	case session.Failed:
		l.writeDetach(out, errorFor(e.Channel.State().Err))
	}
	return nil
}

// errorFor puts any refusal in the terms of AMQP 1.0.
func errorFor(err error) *proto.Error {
	if own, ok := errors.AsType[*proto.Error](err); ok {
		return own
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return proto.ErrorFor(refusal)
	}
	return proto.Errorf(proto.InternalError, "%v", err)
}

// administer runs a command that belongs to no link, and waits for its reply.
func (c *codec) administer(cmd command.Command) (*command.Reply, error) {
	if c.admin == nil {
		c.admin = c.conn.Session.OpenContainedChannel(0, nil)
	}
	reply, err := c.admin.Call(cmd)
	if err != nil {
		c.admin.Close()
		c.admin = nil
	}
	return reply, err
}

// numbers hands out those under which lists show a connection's channels.
type numbers struct {
	last uint16
	free []uint16
}

func (n *numbers) take() uint16 {
	if len(n.free) == 0 {
		n.last++
		return n.last
	}
	number := n.free[len(n.free)-1]
	n.free = n.free[:len(n.free)-1]
	return number
}

func (n *numbers) giveBack(number uint16) { n.free = append(n.free, number) }
