package amqp

import (
	"encoding/binary"
	"fmt"
	"slices"
)

//go:generate go run ./gen

// MethodID is a class id in the upper 16 bits and a method id in the lower.
type MethodID uint32

// Class gives the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Method gives the method's id within its class.
func (id MethodID) Method() uint16 { return uint16(id) }

// String gives the method's name, such as "basic.publish".
func (id MethodID) String() string {
	if name := methodName(id); name != "" {
		return name
	}
	return fmt.Sprintf("method %d of class %d", id.Method(), id.Class())
}

// Method is a pointer to one of the method structs. Reserved fields are left out of them.
//
// A decoded []byte field points into the payload; only the methods that carry
// messages have any. Strings and tables are copies, and safe to keep.
type Method interface {
	// ID identifies the method.
	ID() MethodID
	// Decode fills in the method from a frame's whole payload, and validates its
	// tables. Its error is an *Error that closes the connection.
	Decode(payload []byte) error
	// AppendFrame writes the method as a whole frame. Short strings are cut to MaxShortString.
	AppendFrame(dst []byte, channel uint16) []byte
}

// PeekMethodID gives the id in a method frame's payload, or zero if it is too short for one.
// Switch on it to decode a frequent method into a local variable, with no allocation.
func PeekMethodID(payload []byte) MethodID {
	r := reader{rest: payload}
	return MethodID(r.uint32())
}

// DecodeMethod decodes a method frame's payload. Its error is an *Error that closes the connection.
func DecodeMethod(payload []byte) (Method, error) {
	r := reader{rest: payload}
	id := MethodID(r.uint32())
	if r.short {
		return nil, ConnectionError(FrameError, "method frame of %d bytes is too short", len(payload))
	}
	m := newMethod(id)
	if m == nil {
		return nil, ConnectionError(NotImplemented, "unknown %s", id)
	}
	if err := m.Decode(payload); err != nil {
		return nil, err
	}
	return m, nil
}

// table reads a copy of a table, for endMethod to validate.
func (r *reader) table() Table {
	if t := r.longString(); len(t) > 0 {
		return slices.Clone(t)
	}
	return nil
}

// endMethod checks that the payload held exactly the wanted method. No method has more than one table.
func (r *reader) endMethod(got, want MethodID, table Table) error {
	if got != want || !r.done() {
		return ConnectionError(FrameError, "cannot decode the frame as %s", want)
	}
	if table == nil {
		return nil
	}
	return table.Validate()
}

func beginMethod(dst []byte, channel uint16, id MethodID) []byte {
	return binary.BigEndian.AppendUint32(beginFrame(dst, FrameMethod, channel), uint32(id))
}

func bit(set bool, position uint) byte {
	if set {
		return 1 << position
	}
	return 0
}
