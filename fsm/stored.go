package fsm

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// storedMessage is a message's envelope as it was published, without its body.
type storedMessage struct {
	envelope   command.Envelope
	properties amqp.Properties
	changes    command.Changes
}

// readMessage stops the machine if it fails: going on without the message
// would part this replica from the others.
func (m *Machine) readMessage(message command.Message) (s storedMessage, ok bool) {
	s.changes = message.Overlay.Changes()
	extent, inline := message.Extent, message.BodyBytes
	for _, chunk := range s.changes.Chunks {
		inline -= chunk.Length
	}
	extent.Length -= inline
	data, err := m.bodies.Read(extent)
	if err == nil {
		err = s.envelope.Parse(data)
	}
	if err == nil {
		err = s.properties.Parse(s.envelope.Properties)
	}
	if err != nil {
		m.stop(fmt.Errorf("read the message stored in entry %d: %w", extent.Index, err))
	}
	if s.changes.TraceCopy {
		s.properties = amqp.Properties{Flags: amqp.HasHeaders, Headers: s.changes.Headers}
	}
	return s, err == nil
}

// fixAddress copies the message's address into its changes, ahead of a move.
func (s *storedMessage) fixAddress() {
	if c := &s.changes; !c.Moved() {
		c.Exchange, c.RoutingKey = string(s.envelope.Exchange), string(s.envelope.RoutingKey)
	}
}

// keys are those to route by. Take them before arrival hides BCC.
func (s *storedMessage) keys() [][]byte {
	key := s.envelope.RoutingKey
	if s.changes.Moved() {
		key = []byte(s.changes.RoutingKey)
	}
	return s.appendCopies(s.appendCopies([][]byte{key}, "CC"), "BCC")
}

// arrival applies the changes, and makes the message ready to go on with them.
func (s *storedMessage) arrival(message command.Message) arrival {
	s.changes.Releases = 0
	message.Overlay = s.changes.Overlay()
	s.changes.Apply(&s.envelope, &s.properties)
	ttl, _ := timeToLive(&s.properties) // checked when it was published
	return arrival{Message: message, TTL: ttl, Priority: s.properties.Priority, headers: s.properties.Headers, read: true, moved: s.changes.Moved()}
}

// header reads the envelope again if a transaction has held the message.
func (m *Machine) header(a *arrival, name string) amqp.Value {
	if !a.read {
		stored, _ := m.readMessage(a.Message)
		a.headers, a.read = stored.properties.Headers, true
	}
	value, _ := a.headers.Get(name)
	return value
}
