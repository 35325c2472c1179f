package amqp10

import (
	"encoding/binary"
	"math"
	"unicode/utf8"
)

// Builder appends a list or a map, whose keys and values take turns. Each
// method adds one element.
type Builder struct {
	bytes []byte
	start int // of the whole value
	size  int // where its size goes
	count uint32
}

// NewList starts a list at the end of dst. A descriptor of 0 is none.
func NewList(dst []byte, d Descriptor) Builder { return newBuilder(dst, d, codeList32) }

// NewMap starts a map at the end of dst. A descriptor of 0 is none.
func NewMap(dst []byte, d Descriptor) Builder { return newBuilder(dst, d, codeMap32) }

func newBuilder(dst []byte, d Descriptor, code byte) Builder {
	start := len(dst)
	if d != 0 {
		dst = d.append(dst)
	}
	return Builder{bytes: append(dst, code, 0, 0, 0, 0, 0, 0, 0, 0), start: start, size: len(dst) + 1}
}

// End returns dst with the whole list or map.
func (b *Builder) End() []byte {
	binary.BigEndian.PutUint32(b.bytes[b.size:], uint32(len(b.bytes)-b.size-4))
	binary.BigEndian.PutUint32(b.bytes[b.size+4:], b.count)
	return b.bytes
}

// EndUnlessEmpty is End, but leaves dst as it was if nothing was added.
func (b *Builder) EndUnlessEmpty() []byte {
	if b.count == 0 {
		return b.bytes[:b.start]
	}
	return b.End()
}

// Done is End for a list or map that goes into another.
func (b *Builder) Done() Value {
	v, _, _ := ReadValue(b.End()[b.start:])
	return v
}

// Raw adds an element that is encoded already.
func (b *Builder) Raw(encoded ...byte) *Builder { return b.added(append(b.bytes, encoded...)) }

func (b *Builder) added(bytes []byte) *Builder {
	b.bytes = bytes
	b.count++
	return b
}

// Value adds any value.
func (b *Builder) Value(v Value) *Builder { return b.added(v.Append(b.bytes)) }

// Null adds a null.
func (b *Builder) Null() *Builder { return b.Raw(codeNull) }

// Bool adds a boolean.
func (b *Builder) Bool(value bool) *Builder {
	if value {
		return b.Raw(codeTrue)
	}
	return b.Raw(codeFalse)
}

// Ubyte adds a ubyte.
func (b *Builder) Ubyte(n uint8) *Builder { return b.Raw(codeUbyte, n) }

// Ushort adds a ushort.
func (b *Builder) Ushort(n uint16) *Builder { return b.Raw(codeUshort, byte(n>>8), byte(n)) }

// Uint adds a uint.
func (b *Builder) Uint(n uint32) *Builder {
	if n <= math.MaxUint8 {
		return b.Raw(codeSmallUint, byte(n))
	}
	return b.added(binary.BigEndian.AppendUint32(append(b.bytes, codeUint), n))
}

// Optional adds a uint or a null.
func (b *Builder) Optional(n Optional) *Builder {
	if !n.Set {
		return b.Null()
	}
	return b.Uint(n.Value)
}

// Ulong adds a ulong.
func (b *Builder) Ulong(n uint64) *Builder { return b.eightBytes(codeUlong, n) }

// Timestamp adds milliseconds since the Unix epoch.
func (b *Builder) Timestamp(millis int64) *Builder {
	return b.eightBytes(codeTimestamp, uint64(millis))
}

func (b *Builder) eightBytes(code byte, n uint64) *Builder {
	return b.added(binary.BigEndian.AppendUint64(append(b.bytes, code), n))
}

// String adds a string.
func (b *Builder) String(s string) *Builder { return b.Value(String(s)) }

// Symbol adds a symbol.
func (b *Builder) Symbol(s string) *Builder {
	return b.added(append(appendSize(b.bytes, codeSymbol8, uint64(len(s))), s...))
}

// Binary adds a binary.
func (b *Builder) Binary(data []byte) *Builder { return b.Value(Binary(data)) }

func appendSize(dst []byte, code byte, size uint64) []byte {
	if size <= math.MaxUint8 {
		return append(dst, code, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(dst, code|wide), uint32(size))
}

func sized(code byte, data []byte) Value {
	if len(data) > math.MaxUint8 {
		code |= wide
	}
	return Value{code, data}
}

// String makes a string, with the replacement character for what is not UTF-8.
func String(s string) Value {
	if !utf8.ValidString(s) {
		s = string([]rune(s))
	}
	return sized(codeString8, []byte(s))
}

// Symbol makes a symbol.
func Symbol(s string) Value { return sized(codeSymbol8, []byte(s)) }

// Binary makes a binary, without copying it.
func Binary(data []byte) Value { return sized(codeBinary8, data) }

// stringOrBinary spares a client a string that it could not decode.
func stringOrBinary(text []byte) Value {
	if utf8.Valid(text) {
		return sized(codeString8, text)
	}
	return Binary(text)
}

// Symbols makes an array of symbols.
func Symbols(symbols ...string) Value { return textArray(codeSymbol32, symbols) }

// Strings makes an array of strings.
func Strings(strings ...string) Value { return textArray(codeString32, strings) }

func textArray(code byte, texts []string) Value {
	elements := make([]Value, len(texts))
	for i, text := range texts {
		elements[i] = String(text)
	}
	return array(code, elements)
}

// array takes a code whose size has four bytes.
func array(code byte, elements []Value) Value {
	data := append(binary.BigEndian.AppendUint32(nil, uint32(len(elements))), code)
	for _, element := range elements {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(element.data))), element.data...)
	}
	return Value{codeArray32, data}
}

// Describe makes a described value.
func Describe(d Descriptor, inner Value) Value {
	return Value{codeDescribed, inner.Append(d.append(nil)[1:])}
}
