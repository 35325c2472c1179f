package bindingkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
)

// termHash is Erlang's portable hash (phash2) of the term in which RabbitMQ
// holds a table: a list of {name, type, value}.
type termHash uint32

// Each kind of term is mixed in with its own multiple of the golden ratio.
const (
	golden uint32 = 0x9e3779b9

	ofSmallInteger    = 1
	ofEmptyList       = 2
	ofAtom            = 3
	ofTuple           = 9
	ofNegativeInteger = 10
	ofLargeInteger    = 11
	ofFloat           = 12
	ofBinary          = 13
)

func sorted(table amqp.Table) (ordered amqp.Table) {
	var fields []amqp.Table
	for name, value := range table.All() {
		fields = append(fields, amqp.Table{}.Append(string(name), value))
	}
	name := func(field amqp.Table) []byte { return field[1 : 1+int(field[0])] }
	slices.SortStableFunc(fields, func(a, b amqp.Table) int { return bytes.Compare(name(a), name(b)) })
	return slices.Concat(fields...)
}

func (h *termHash) table(table amqp.Table) {
	for name, value := range table.All() {
		h.words(ofTuple, 3, 0)
		h.binary(name)
		h.typed(value)
	}
	h.endList()
}

func (h *termHash) typed(v amqp.Value) {
	h.atom(v.Kind.String())
	if n, ok := v.Int(); ok {
		h.integer(n)
	} else if seconds, ok := v.Timestamp(); ok {
		h.integer(int64(seconds))
	} else if f, ok := v.Float(); ok {
		bits := math.Float64bits(f)
		h.words(ofFloat, uint32(bits>>32), uint32(bits))
	} else if digits, scale, ok := v.Decimal(); ok {
		h.words(ofTuple, 2, 0)
		h.integer(int64(scale))
		h.integer(int64(uint32(digits)))
	} else {
		h.other(v)
	}
}

func (h *termHash) other(v amqp.Value) {
	switch v.Kind {
	case amqp.KindString, amqp.KindBytes:
		h.binary(v.Data)
	case amqp.KindTable:
		h.table(v.Data)
	case amqp.KindArray:
		for element := range v.Elements() {
			h.words(ofTuple, 2, 0)
			h.typed(element)
		}
		h.endList()
	case amqp.KindBool:
		h.atom(v.String())
	default:
		h.atom("undefined")
	}
}

func (h *termHash) endList() { h.words(ofEmptyList, 2, 0) }

func (h *termHash) integer(n int64) {
	const smallLimit = 1 << 27
	switch {
	case n >= smallLimit:
		h.words(ofLargeInteger, uint32(n), uint32(n>>32))
	case n < -smallLimit:
		h.words(ofNegativeInteger, uint32(-n), uint32(-n>>32))
	case n < 0:
		h.words(ofSmallInteger, uint32(-n), 0)
		fallthrough
	default:
		h.words(ofSmallInteger, uint32(n), 0)
	}
}

// atom hashes a name by Weinberger's method first.
func (h *termHash) atom(name string) {
	var sum uint32
	for _, c := range []byte(name) {
		sum = sum<<4 + uint32(c)
		top := sum & 0xf0000000
		sum ^= top>>24 ^ top
	}
	h.words(ofAtom, sum, 0)
}

// binary is Jenkins's hash of 1996, twelve bytes at a time.
func (h *termHash) binary(data []byte) {
	multiple := uint32(ofBinary)
	state := [3]uint32{golden, golden, multiple*golden + uint32(*h)}
	length := uint32(len(data))
	word := binary.LittleEndian.Uint32
	for ; len(data) >= 12; data = data[12:] {
		state = mix([3]uint32{state[0] + word(data), state[1] + word(data[4:]), state[2] + word(data[8:])})
	}
	if length > 0 {
		var tail [12]byte
		copy(tail[:], data)
		state = mix([3]uint32{state[0] + word(tail[:]), state[1] + word(tail[4:]), state[2] + word(tail[8:])<<8 + length})
	}
	*h = termHash(state[2])
}

func (h *termHash) words(kind, first, second uint32) {
	*h = termHash(mix([3]uint32{kind*golden + first, kind*golden + second, uint32(*h)})[2])
}

func mix(state [3]uint32) [3]uint32 {
	a, b, c := state[0], state[1], state[2]
	for _, shift := range [][3]uint{{13, 8, 13}, {12, 16, 5}, {3, 10, 15}} {
		a = (a - b - c) ^ c>>shift[0]
		b = (b - c - a) ^ a<<shift[1]
		c = (c - a - b) ^ b>>shift[2]
	}
	return [3]uint32{a, b, c}
}
