// Package wire has the varint primitives that Warren's own binary formats share.
//
// It is pure and imports only the standard library.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that end early or hold an impossible number.
var ErrMalformed = errors.New("malformed encoding")

// AppendBytes appends b behind its length.
func AppendBytes[B ~string | ~[]byte](dst []byte, b B) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// Reader consumes a byte slice without copying. After the first fault every
// read gives zero, so a decoder checks Err once, at its end.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader reads from data.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Len is the number of bytes left.
func (r *Reader) Len() int { return len(r.data) }

// Err tells whether any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) fail() { r.data, r.failed = nil, true }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.data) == 0 {
		r.fail()
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return b
}

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	if len(r.data) > 0 && r.data[0] < 0x80 {
		v := r.data[0]
		r.data = r.data[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return v
}

// Int reads a varint written by binary.AppendVarint.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count reads the length of a list whose elements take at least a byte each,
// which makes it safe to allocate for.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	b := r.data[:n:n]
	r.data = r.data[n:]
	return b
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte {
	b := r.data
	r.data = nil
	return b
}
