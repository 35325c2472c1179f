package amqp10

import (
	"encoding/binary"
	"math"

	"github.com/warren-broker/warren/internal/amqp"
)

// The protocol headers.
const (
	Header     = "AMQP\x00\x01\x00\x00"
	TLSHeader  = "AMQP\x02\x01\x00\x00"
	SASLHeader = "AMQP\x03\x01\x00\x00"
)

const (
	// MinFrameMax is the frame size that every peer must take.
	MinFrameMax = 512

	// EmptyFrame only keeps a connection alive.
	EmptyFrame = "\x00\x00\x00\x08\x02\x00\x00\x00"

	frameHeaderBytes = 8
	saslFrame        = 1
)

// Frame is a performative and what follows it. An empty frame has Type 0.
type Frame struct {
	Channel uint16
	Type    Descriptor
	Fields  Value
	Payload []byte
}

func (d Descriptor) isSASL() bool { return d >= SASLMechanismsType && d <= SASLOutcomeType }

// ParseFrame reads the first frame of data, and returns its size. With
// amqp.ErrNeedMore, that is the least which is worth another call. Any other error is an *Error.
func ParseFrame(data []byte, frameMax int) (f Frame, size int, err error) {
	if len(data) < frameHeaderBytes {
		return f, frameHeaderBytes, amqp.ErrNeedMore
	}
	claimed, offset := binary.BigEndian.Uint32(data), 4*int(data[4])
	if uint64(claimed) > uint64(frameMax) {
		return f, 0, Errorf(FramingError, "a frame of %d bytes is larger than the maximum (%d)", claimed, frameMax)
	}
	size = int(claimed)
	switch {
	case offset < frameHeaderBytes || offset > size || data[5] > saslFrame:
		return f, 0, Errorf(FramingError, "malformed frame header % x", data[:frameHeaderBytes])
	case len(data) < size:
		return f, size, amqp.ErrNeedMore
	}
	f.Channel = binary.BigEndian.Uint16(data[6:])
	if offset == size {
		return f, size, nil
	}
	performative, payload, _ := ReadValue(data[offset:size])
	f.Type, f.Fields = performative.Type()
	f.Payload = payload
	if f.Type == 0 || f.Fields.Kind() != KindList {
		return f, 0, Errorf(DecodeError, "a frame starts with no performative")
	}
	if f.Type.isSASL() != (data[5] == saslFrame) {
		return f, 0, Errorf(FramingError, "performative 0x%x is in a frame of type %d", uint64(f.Type), data[5])
	}
	if err := f.Fields.Validate(); err != nil {
		return f, 0, err
	}
	return f, size, nil
}

// NewFrame starts a frame at the end of dst. Its fields follow, and then EndFrame.
func NewFrame(dst []byte, channel uint16, performative Descriptor) Builder {
	var frameType byte
	if performative.isSASL() {
		frameType = saslFrame
	}
	return NewList(append(dst, 0, 0, 0, 0, frameHeaderBytes/4, frameType, byte(channel>>8), byte(channel)), performative)
}

// EndFrame returns dst with the frame, up to a payload that the caller appends.
func (b *Builder) EndFrame(payloadBytes int) []byte {
	dst, start := b.End(), b.start-frameHeaderBytes
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start+payloadBytes))
	return dst
}

// Optional is a uint that may be left out.
type Optional struct {
	Value uint32
	Set   bool
}

// Some makes an Optional that is set.
func Some(n uint32) Optional { return Optional{n, true} }

// Or gives the value, or a default.
func (o Optional) Or(fallback uint32) uint32 {
	if !o.Set {
		return fallback
	}
	return o.Value
}

// fields reads a composite type's fields in their order, and remembers the first that is wrong.
type fields struct {
	cursor
	taken, wrong int
}

func fieldsOf(list Value) fields { return fields{cursor: list.cursor()} }

func (f *fields) value() Value {
	f.taken++
	v, _ := f.next()
	return v
}

func (f *fields) require(ok bool) {
	if !ok && f.wrong == 0 {
		f.wrong = f.taken
	}
}

func (f *fields) ofKind(kind Kind) Value {
	v := f.value()
	f.require(v.IsNull() || v.Kind() == kind)
	return v
}

func (f *fields) upTo(most uint64) Optional {
	v := f.value()
	if v.IsNull() {
		return Optional{}
	}
	n, ok := v.Uint()
	f.require(ok && n <= most)
	return Some(uint32(n))
}

func (f *fields) optional() Optional { return f.upTo(math.MaxUint32) }

func (f *fields) mandatory() uint32 {
	n := f.optional()
	f.require(n.Set)
	return n.Value
}

func (f *fields) flag() bool {
	value, _ := f.ofKind(KindBool).Bool()
	return value
}

func (f *fields) role() Role {
	value, ok := f.value().Bool()
	f.require(ok)
	return Role(value)
}

func (f *fields) bytes() []byte {
	v := f.value()
	text, ok := v.Bytes()
	f.require(ok || v.IsNull())
	return text
}

func (f *fields) skip(count int) {
	for range count {
		f.value()
	}
}

func (f *fields) err(name string) *Error {
	if f.wrong == 0 {
		return nil
	}
	return Errorf(DecodeError, "field %d of %s is missing, of the wrong type or out of range", f.wrong, name)
}
