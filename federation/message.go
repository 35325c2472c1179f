package federation

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// message is a delivery on its way through a link.
type message struct {
	command.Envelope
	tag         uint64
	sizeBytes   int // as it was delivered
	redelivered bool
	mark        command.Mark
	repeat      bool  // the link has forwarded it before
	fault       error // why no destination can be given it

	// The pump sets these.
	number  uint64     // from 1, in the order of delivery
	headers amqp.Table // as they are sent
	group   *group     // while it is set aside
}

// header gives the zero value for one that the message lacks.
func (m *message) header(name string) amqp.Value {
	var p amqp.Properties
	if p.Parse(m.Properties) != nil {
		return amqp.Value{}
	}
	value, _ := p.Headers.Get(name)
	return value
}

// checkFitsFrame refuses properties that cannot be sent: a content header is one frame.
func checkFitsFrame(m *message, frameBytes int) error {
	const beforeProperties = 12 // the class, the weight and the body's size
	if limit := frameBytes - amqp.FrameOverheadBytes - beforeProperties; len(m.Properties) > limit {
		return fmt.Errorf("a message has properties of %d bytes, and the destination's limit is %d", len(m.Properties), limit)
	}
	return nil
}

// checkForWarren also refuses headers that RabbitMQ takes and Warren does not.
func checkForWarren(m *message, frameBytes int) error {
	if err := m.headers.Validate(); err != nil {
		return fmt.Errorf("a message has headers that the destination does not accept: %w", err)
	}
	return checkFitsFrame(m, frameBytes)
}
