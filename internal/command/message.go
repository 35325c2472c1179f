package command

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/wire"
)

// Extent locates bytes in a log entry. It is the same on every replica.
type Extent struct {
	Index          uint64
	Offset, Length uint32
}

// Message is all that the machine holds of a message.
type Message struct {
	Extent    Extent // its Envelope
	BodyBytes uint32 // staged chunks included
	Overlay   Overlay
}

// Envelope is a message as it was published. The slices point into the log.
type Envelope struct {
	Exchange   []byte
	RoutingKey []byte
	Properties []byte // the content header's flags and property list
	Body       []byte // the whole body, or what follows its staged chunks

	// Sections is what a message of AMQP 1.0 had around Body, as internal/amqp10
	// stores it. Properties and Body are then the message as 0-9-1 shows it.
	Sections []byte
}

// sectionsMark starts stored properties that have Sections before them. As
// property flags it is a bit that AMQP 0-9-1 leaves unused, so no client can send it.
const sectionsMark = "\x00\x02"

// Parse reads the bytes of a Message's Extent.
func (e *Envelope) Parse(stored []byte) error {
	r := wire.NewReader(stored)
	e.Exchange, e.RoutingKey, e.Properties, e.Body = r.Bytes(), r.Bytes(), r.Bytes(), r.Rest()
	e.Sections = nil
	if len(e.Properties) > len(sectionsMark) && string(e.Properties[:len(sectionsMark)]) == sectionsMark {
		r = wire.NewReader(e.Properties[len(sectionsMark):])
		e.Sections, e.Properties = r.Bytes(), r.Rest()
	}
	return r.Err()
}

// Content is a message as a client receives it. Its body is the bytes of each
// of Chunks and then Body.
type Content struct {
	Envelope
	Chunks []Extent

	merged []byte // memory for Properties, which the next Open uses again
}

// Open fills c from the bytes of m.Extent, merging in the overlay and the
// headers that an effect adds. It allocates only for an overlay.
func (c *Content) Open(m *Message, stored []byte, added amqp.Table) error {
	c.Chunks = nil
	if err := c.Parse(stored); err != nil {
		return fmt.Errorf("message in entry %d: %w", m.Extent.Index, err)
	}
	var err error
	switch {
	case m.Overlay != "":
		err = c.merge(m.Overlay.Changes(), added)
	case len(added) > 0: // as for every message of a stream
		c.merged, err = amqp.AppendWithHeaders(c.merged[:0], c.Properties, added)
		c.Properties = c.merged
	}
	if err != nil {
		return fmt.Errorf("message in entry %d: %w", m.Extent.Index, err)
	}
	return nil
}

func (c *Content) merge(changes Changes, added amqp.Table) error {
	var properties amqp.Properties
	if err := properties.Parse(c.Properties); err != nil {
		return err
	}
	changes.Apply(&c.Envelope, &properties)
	setHeaders(&properties, added)
	c.merged = properties.Append(c.merged[:0])
	c.Properties, c.Chunks = c.merged, changes.Chunks
	return nil
}

// Load reads a whole message into memory of its own.
func Load(bodies Bodies, m *Message, added amqp.Table) (Envelope, error) {
	stored, err := bodies.Read(m.Extent)
	if err != nil {
		return Envelope{}, err
	}
	var content Content
	if err := content.Open(m, stored, added); err != nil {
		return Envelope{}, err
	}
	body := make([]byte, 0, m.BodyBytes)
	for _, extent := range content.Chunks {
		chunk, err := bodies.Read(extent)
		if err != nil {
			return Envelope{}, err
		}
		body = append(body, chunk...)
	}
	return Envelope{
		Exchange:   append([]byte{}, content.Exchange...),
		RoutingKey: append([]byte{}, content.RoutingKey...),
		Properties: append([]byte{}, content.Properties...),
		Body:       append(body, content.Body...),
	}, nil
}

// setHeaders adds headers, in place of any with the same names.
func setHeaders(p *amqp.Properties, added amqp.Table) {
	if len(added) == 0 {
		return
	}
	p.Headers = p.Headers.Merge(make(amqp.Table, 0, len(p.Headers)+len(added)), added)
	p.Flags |= amqp.HasHeaders
}
