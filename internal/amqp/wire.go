package amqp

import "encoding/binary"

// reader takes fields off the front of a slice. After a read past the end,
// short stays set and every read gives zero, so callers check once.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	// The capacity is clipped so that appending to a view never overwrites its neighbour.
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) uint8() uint8 {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (r *reader) uint16() uint16 {
	if b := r.take(2); len(b) == 2 {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (r *reader) uint32() uint32 {
	if b := r.take(4); len(b) == 4 {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (r *reader) uint64() uint64 {
	if b := r.take(8); len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (r *reader) shortString() []byte { return r.take(uint64(r.uint8())) }

func (r *reader) longString() []byte { return r.take(uint64(r.uint32())) }

// done reports whether the input was used up exactly.
func (r *reader) done() bool { return !r.short && len(r.rest) == 0 }

// appendShortString cuts what does not fit, because a wrapped length would corrupt the stream.
func appendShortString[S string | []byte](dst []byte, s S) []byte {
	s = fitShortString(s)
	return append(append(dst, byte(len(s))), s...)
}

func appendLongString[S string | []byte](dst []byte, s S) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}
