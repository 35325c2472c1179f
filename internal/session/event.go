package session

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// EventKind tells which fields of an Event are set.
type EventKind uint8

// The kinds of event.
const (
	// Delivered hands Message to Consumer, under Tag. If that consumer is
	// Credited, Count is how often the message has come back.
	Delivered EventKind = iota + 1

	// Got answers a command.Get with Message and Tag. Reply.Messages are left.
	Got

	// Confirmed tells that the Count publishes up to number Tag are synced on a majority.
	Confirmed

	// Refused tells that a queue turned away publish number Tag. If it was
	// command.Itemized and no queue was full, Reply has the reason.
	Refused

	// Returned gives back Message, a mandatory publish that reached no queue.
	// It comes before that publish is Confirmed.
	Returned

	// Answered carries the Reply to a command. That to Renew has no Channel.
	Answered

	// Cancelled tells that Consumer has lost its queue.
	Cancelled

	// Failed tells that the channel has ended with the error in its State.
	Failed

	// Closed answers Channel.Close.
	Closed

	// Sent brings back the Data that was given to Send. It has no Channel.
	Sent

	// Notified brings back the Data that was given to Notify. It has no Channel.
	Notified
)

// Event is something that a client must be told.
type Event struct {
	Kind        EventKind
	Redelivered bool
	NoAck       bool // the delivery is settled once the Writer has flushed it
	Count       uint32
	Channel     *Channel
	Tag         uint64
	Consumer    string
	Reply       *command.Reply
	Message     *Message
	Data        []byte

	stored command.Message // of a delivery, until the writer reads it; Data has the headers to add
}

func (e *Event) isDelivery() bool { return e.Kind == Delivered || e.Kind == Got }

// Message is a message on its way to a client. Its body is read part by part,
// so that a large one is never in memory at once. The slices are valid until
// the first call of NextPart.
type Message struct {
	Exchange   []byte
	RoutingKey []byte
	Properties []byte // in the form of amqp.Properties
	BodyBytes  uint64
	Sections   []byte // of a message that came in AMQP 1.0

	bodies   command.BodyReader
	envelope command.Extent
	chunks   []command.Extent // of a staged body, that are still to be read
	tail     []byte           // what follows them
	stale    bool             // reading a chunk has overwritten the tail
	unpin    func()
}

// HasPart tells whether more of the body is to be read.
func (m *Message) HasPart() bool { return len(m.chunks) > 0 || len(m.tail) > 0 }

// NextPart returns up to command.MaxChunkBytes of the body, valid until the next call.
func (m *Message) NextPart() ([]byte, error) {
	if len(m.chunks) > 0 {
		chunk := m.chunks[0]
		m.chunks, m.stale = m.chunks[1:], true
		return m.read(chunk)
	}
	if m.stale {
		stored, err := m.read(m.envelope)
		if err != nil {
			return nil, err
		}
		m.tail, m.stale = stored[len(stored)-len(m.tail):], false
	}
	part := m.tail[:min(len(m.tail), command.MaxChunkBytes)]
	m.tail = m.tail[len(part):]
	return part, nil
}

func (m *Message) read(extent command.Extent) ([]byte, error) {
	data, err := m.bodies.Read(extent)
	if err != nil {
		return nil, unreadable(err)
	}
	return data, nil
}

// Load reads the whole message into memory of its own, in place of NextPart.
func (m *Message) Load() (command.Envelope, error) {
	defer m.release()
	loaded := command.Envelope{
		Exchange:   append([]byte{}, m.Exchange...),
		RoutingKey: append([]byte{}, m.RoutingKey...),
		Properties: append([]byte{}, m.Properties...),
		Body:       make([]byte, 0, m.BodyBytes),
	}
	for m.HasPart() {
		part, err := m.NextPart()
		if err != nil {
			return command.Envelope{}, err
		}
		loaded.Body = append(loaded.Body, part...)
	}
	return loaded, nil
}

func (m *Message) release() {
	if m.unpin != nil {
		m.unpin()
		m.unpin = nil
	}
}

func unreadable(cause error) *amqp.Error {
	return amqp.ConnectionError(amqp.InternalError, "cannot read a message: %v", cause)
}
