package amqp10

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

// openWindow holds nothing back. Some clients take a window for a signed number.
const openWindow = math.MaxInt32

// amqpSession is a session of AMQP 1.0, which numbers the transfers of its
// links. The broker uses the client's channel number and handles for its own.
type amqpSession struct {
	channel uint16

	// The reader's own.
	links  map[uint32]*link
	ending bool

	// The reader writes these.
	incoming  incomingWindow
	windowEnd atomic.Uint64 // the value of sent at which the client's window is used up

	// The writer writes these.
	sent    atomic.Uint64 // transfer frames
	stalled atomic.Bool   // a link waits for the client's window

	// The writer's own.
	nextDeliveryID uint32
	waiting        fifo[*link] // for the client's window

	mu        sync.Mutex
	unsettled map[uint32]unsettled // deliveries to the client, by id
}

func (c *codec) handleBegin(frame *proto.Frame) error {
	var request proto.Begin
	if err := request.Parse(frame.Fields); err != nil {
		return err
	}
	switch limit := c.conn.Peer.ChannelMax; {
	case frame.Channel > limit:
		return proto.Errorf(proto.FramingError, "channel %d is above channel-max (%d)", frame.Channel, limit)
	case c.sessions[frame.Channel] != nil:
		return proto.Errorf(proto.IllegalState, "channel %d has a session already", frame.Channel)
	case request.RemoteChannel.Set:
		return proto.Errorf(proto.IllegalState, "begin on channel %d answers a session that the broker has not begun", frame.Channel)
	}
	s := &amqpSession{channel: frame.Channel, links: map[uint32]*link{}, unsettled: map[uint32]unsettled{}}
	s.incoming.next.Store(request.NextOutgoingID)
	s.incoming.end.Store(request.NextOutgoingID)
	s.incoming.open(int(c.conn.Config.FrameMax))
	s.windowEnd.Store(uint64(request.IncomingWindow))
	c.sessions[s.channel] = s
	answer := proto.Begin{
		RemoteChannel: proto.Some(uint32(s.channel)), IncomingWindow: s.incoming.frames, OutgoingWindow: openWindow,
		HandleMax: c.handleMax(),
	}
	c.conn.Session.Send(answer.AppendFrame(nil, s.channel))
	return nil
}

func (c *codec) handleMax() uint32 { return uint32(c.conn.Config.ChannelMax) }

// endSession answers the client's end, or tells it the cause of ours.
func (c *codec) endSession(s *amqpSession, cause *proto.Error) error {
	if s.ending {
		return nil
	}
	s.ending = true
	links := slices.Collect(maps.Values(s.links))
	dropped, err := c.closeLinks(links...)
	if err != nil {
		return err
	}
	c.links -= len(links)
	s.links = nil
	c.onWriter(func(out *transport.Output) error {
		for _, l := range links {
			l.silence()
		}
		out.Bytes = proto.AppendEnd(out.Bytes, s.channel, cmp.Or(cause, dropped))
		return nil
	})
	return nil
}

func (c *codec) endForHandle(s *amqpSession, handle uint32) error {
	return c.endSession(s, proto.Errorf(proto.UnattachedHandle, "handle %d has no link", handle))
}

func (c *codec) handleFlow(s *amqpSession, frame *proto.Frame) error {
	var flow proto.Flow
	if err := flow.Parse(frame.Fields); err != nil {
		return err
	}
	sent := s.sent.Load()
	inFlight := min(uint64(uint32(sent)-flow.NextIncomingID.Value), sent)
	s.windowEnd.Store(sent - inFlight + uint64(flow.IncomingWindow))
	if s.stalled.Swap(false) {
		c.onWriter(func(out *transport.Output) error { return c.resumeSession(out, s) })
	}
	if !flow.Handle.Set {
		if flow.Echo {
			c.onWriter(func(out *transport.Output) error { return s.writeFlow(out, proto.Flow{}) })
		}
		return nil
	}
	switch l := s.links[flow.Handle.Value]; {
	case l == nil:
		return c.endForHandle(s, flow.Handle.Value)
	case l.closed:
	case l.role == proto.Sender:
		return c.handleCredit(l, &flow)
	case flow.Echo:
		c.onWriter(l.writeCredit)
	}
	return nil
}

// writeFlow adds the session's part to a flow.
func (s *amqpSession) writeFlow(out *transport.Output, flow proto.Flow) error {
	next, left := s.incoming.state()
	flow.NextIncomingID, flow.IncomingWindow = proto.Some(next), left
	flow.NextOutgoingID, flow.OutgoingWindow = uint32(s.sent.Load()), openWindow
	out.Bytes = flow.AppendFrame(out.Bytes, s.channel)
	return nil
}

// hasWindow tells whether the client takes another transfer. If not, its next flow resumes the session.
func (s *amqpSession) hasWindow() bool {
	if s.sent.Load() < s.windowEnd.Load() {
		return true
	}
	s.stalled.Store(true)
	return s.sent.Load() < s.windowEnd.Load() // that flow may just have come
}
