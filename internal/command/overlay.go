package command

import (
	"encoding/binary"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/wire"
)

// Overlay is Changes in their stored form. It is immutable, so queues and
// snapshots share it, and it is empty for most messages.
type Overlay string

// Changes are what the machine has added to a message since it was published.
type Changes struct {
	Chunks  []Extent // the staged start of the body
	HideBCC bool
	HideCC  bool
	Headers amqp.Table // in place of the message's own with these names

	// Annotations has those of Headers that a consumer of AMQP 1.0 set, as it encoded them.
	Annotations amqp.Table

	// Releases counts the returns to its present queue that were no failed deliveries.
	Releases uint64

	// Redriven messages have forgotten their deaths, but not what those did to them.
	Redriven bool

	// TraceCopy marks a copy for the firehose. It has a new address, and no property but Headers.
	TraceCopy bool

	// Deaths has one entry for each queue and reason, the latest first. A
	// message with any has lost its expiration and has a new address.
	Deaths     []Death
	FirstDeath int // index in Deaths
	Exchange   string
	RoutingKey string
}

// Death is one entry of the x-death header.
type Death struct {
	Queue              string
	Reason             string
	Count              uint64
	Wall               Millis
	Exchange           string
	RoutingKeys        []string
	OriginalExpiration string
}

const (
	hideBCC = 1 << iota
	hideCC
	redriven
	disposed // Annotations and Releases follow the rest
	traceCopy
)

// Moved tells whether the message has lost its expiration and has a new address.
func (c *Changes) Moved() bool { return c.Redriven || c.TraceCopy || len(c.Deaths) > 0 }

// IsSound checks changes that have come from outside the machine.
func (c *Changes) IsSound() bool {
	names := []string{c.Exchange, c.RoutingKey}
	for _, d := range c.Deaths {
		if len(d.RoutingKeys) == 0 {
			return false
		}
		names = append(names, d.Exchange, d.RoutingKeys[0])
	}
	isLong := func(name string) bool { return len(name) > amqp.MaxShortString }
	return c.FirstDeath >= 0 && c.FirstDeath < max(len(c.Deaths), 1) && !slices.ContainsFunc(names, isLong) &&
		c.Headers.Validate() == nil && c.Annotations.Validate() == nil
}

// IsTraceCopy decodes only Changes.TraceCopy.
func (o Overlay) IsTraceCopy() bool { return o != "" && o[0]&traceCopy != 0 }

// Overlay encodes c.
func (c *Changes) Overlay() Overlay {
	var flags byte
	if c.HideBCC {
		flags |= hideBCC
	}
	if c.HideCC {
		flags |= hideCC
	}
	if c.Redriven {
		flags |= redriven
	}
	if c.TraceCopy {
		flags |= traceCopy
	}
	if len(c.Annotations) > 0 || c.Releases > 0 {
		flags |= disposed
	}
	if flags == 0 && len(c.Chunks)+len(c.Headers)+len(c.Deaths) == 0 {
		return ""
	}
	b := binary.AppendUvarint(append(make([]byte, 0, 256), flags), uint64(len(c.Chunks)))
	for _, e := range c.Chunks {
		b = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(b, e.Index), uint64(e.Offset)), uint64(e.Length))
	}
	b = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(b, c.Headers), c.Exchange), c.RoutingKey)
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(c.FirstDeath)), uint64(len(c.Deaths)))
	for _, d := range c.Deaths {
		b = wire.AppendBytes(wire.AppendBytes(b, d.Queue), d.Reason)
		b = binary.AppendVarint(binary.AppendUvarint(b, d.Count), int64(d.Wall))
		b = wire.AppendBytes(wire.AppendBytes(b, d.Exchange), d.OriginalExpiration)
		b = binary.AppendUvarint(b, uint64(len(d.RoutingKeys)))
		for _, key := range d.RoutingKeys {
			b = wire.AppendBytes(b, key)
		}
	}
	if flags&disposed != 0 {
		b = binary.AppendUvarint(wire.AppendBytes(b, c.Annotations), c.Releases)
	}
	return Overlay(b)
}

// Chunks decodes only the extents of a staged body.
func (o Overlay) Chunks() []Extent {
	if len(o) < 2 || o[1] == 0 {
		return nil
	}
	r := wire.NewReader([]byte(o[1:]))
	return readChunks(&r)
}

func readChunks(r *wire.Reader) (chunks []Extent) {
	for range r.Count() {
		chunks = append(chunks, Extent{Index: r.Uint(), Offset: uint32(r.Uint()), Length: uint32(r.Uint())})
	}
	return chunks
}

// Changes decodes o.
func (o Overlay) Changes() Changes {
	if o == "" {
		return Changes{}
	}
	r := wire.NewReader([]byte(o))
	flags := r.Byte()
	c := Changes{
		HideBCC: flags&hideBCC != 0, HideCC: flags&hideCC != 0, Redriven: flags&redriven != 0, TraceCopy: flags&traceCopy != 0,
		Chunks: readChunks(&r), Headers: r.Bytes(), Exchange: string(r.Bytes()), RoutingKey: string(r.Bytes()), FirstDeath: int(r.Uint()),
	}
	for range r.Count() {
		d := Death{
			Queue: string(r.Bytes()), Reason: string(r.Bytes()), Count: r.Uint(), Wall: Millis(r.Int()),
			Exchange: string(r.Bytes()), OriginalExpiration: string(r.Bytes()),
		}
		for range r.Count() {
			d.RoutingKeys = append(d.RoutingKeys, string(r.Bytes()))
		}
		c.Deaths = append(c.Deaths, d)
	}
	if flags&disposed != 0 {
		c.Annotations, c.Releases = r.Bytes(), r.Uint()
	}
	return c
}

// Apply turns a message's address and properties, as published, into what a
// client sees. It never writes to the bytes that they point at.
func (c *Changes) Apply(e *Envelope, p *amqp.Properties) {
	if c.TraceCopy {
		*p, e.Sections = amqp.Properties{}, nil
	}
	if c.HideBCC {
		p.Headers = p.Headers.Without("BCC")
	}
	if c.HideCC {
		p.Headers = p.Headers.Without("CC")
	}
	setHeaders(p, c.Headers)
	if c.Moved() {
		e.Exchange, e.RoutingKey = []byte(c.Exchange), []byte(c.RoutingKey)
		p.Flags &^= amqp.HasExpiration
		p.Expiration = nil
	}
	if len(c.Deaths) > 0 {
		setHeaders(p, c.deathHeaders())
	}
}

// SetHeader gives the message a header, in place of any of that name.
func (c *Changes) SetHeader(name string, value amqp.Value) {
	c.Headers = c.Headers.Without(name).Append(name, value)
	c.Annotations = c.Annotations.Without(name)
}

func (c *Changes) deathHeaders() amqp.Table {
	entries := make([]amqp.Value, len(c.Deaths))
	for i, d := range c.Deaths {
		keys := make([]amqp.Value, len(d.RoutingKeys))
		for k, key := range d.RoutingKeys {
			keys[k] = amqp.String(key)
		}
		entry := amqp.Table{}.
			Append("count", amqp.Int64(int64(d.Count))).
			Append("reason", amqp.String(d.Reason)).
			Append("queue", amqp.String(d.Queue)).
			Append("time", amqp.Timestamp(uint64(d.Wall/1000))).
			Append("exchange", amqp.String(d.Exchange)).
			Append("routing-keys", amqp.Array(keys...))
		if d.OriginalExpiration != "" {
			entry = entry.Append("original-expiration", amqp.String(d.OriginalExpiration))
		}
		entries[i] = amqp.Nested(entry)
	}
	first, last := c.Deaths[c.FirstDeath], c.Deaths[0]
	return amqp.Table{}.
		Append("x-death", amqp.Array(entries...)).
		Append("x-first-death-exchange", amqp.String(first.Exchange)).
		Append("x-first-death-queue", amqp.String(first.Queue)).
		Append("x-first-death-reason", amqp.String(first.Reason)).
		Append("x-last-death-exchange", amqp.String(last.Exchange)).
		Append("x-last-death-queue", amqp.String(last.Queue)).
		Append("x-last-death-reason", amqp.String(last.Reason))
}
