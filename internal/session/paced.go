package session

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Pace is for a protocol that cannot always write a delivery at once. It comes
// before the channel's first consumer. The channel's Delivered events then have
// no Message, and the Writer may keep copies of them. In their order, and within
// any Write, it calls Read as often as it needs, and then Done.
func (ch *Channel) Pace() {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	ch.paced = true
}

// Additions are what has been added to a message since it was published. Its
// Properties include them already.
type Additions struct {
	Overlay command.Overlay
	Headers amqp.Table // by this delivery
}

// Additions is for a delivery of a paced channel.
func (e *Event) Additions() Additions { return Additions{e.stored.Overlay, e.Data} }

// Read opens a paced delivery for use, which must not keep the Message. From
// here on the delivery counts as seen by the client. Read tells whether it called
// use, which it does not if the channel or the session is ending.
func (s *Session) Read(e *Event, use func(*Message)) bool {
	s.mu.Lock()
	ending := e.Channel.ending || s.failure != nil
	if !ending {
		e.Channel.offered = command.DeliveryTag(e.Tag)
	}
	s.mu.Unlock()
	if ending {
		return false
	}
	m := &s.writing.message
	defer m.release()
	if !s.open(s.writing, e) {
		return false
	}
	use(m)
	return true
}

// Done tells that a paced delivery is written, or has been passed over.
func (s *Session) Done(e *Event) { s.writing.noteWritten(e) }

// TakeBack undoes Read for a delivery of which nothing was written. No later one may be read.
func (s *Session) TakeBack(e *Event) { s.takeBack([]Event{*e}) }

// Skip passes over the start of the body, and reads only what it must. It
// returns how many bytes of the next parts are still to be dropped.
func (m *Message) Skip(bytes uint64) (left uint64) {
	for len(m.chunks) > 0 && uint64(m.chunks[0].Length) <= bytes {
		bytes -= uint64(m.chunks[0].Length)
		m.chunks = m.chunks[1:]
	}
	return bytes
}
