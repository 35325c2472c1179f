// Package amqp10 is the wire format of AMQP 1.0: its types, frames and messages,
// and the conversion of messages to and from AMQP 0-9-1.
//
// What it decodes points into the input, so it allocates nothing that a peer
// merely claims. It is pure, and may import internal/amqp, internal/command and internal/wire.
package amqp10

import (
	"encoding/binary"
	"iter"
	"math"
)

// The format codes of the type system.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeBinary32   = 0xb0
	codeString32   = 0xb1
	codeSymbol32   = 0xb3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeList32     = 0xd0
	codeMap32      = 0xd1
	codeArray8     = 0xe0
	codeArray32    = 0xf0

	wide = 0x10 // turns a code whose size takes one byte into that whose size takes four
)

// Kind is a type, whichever of its encodings a value has.
type Kind uint8

// The kinds of value. Numbers of different widths share one.
const (
	KindUnknown Kind = iota
	KindNull
	KindBool
	KindUnsigned
	KindSigned
	KindFloat
	KindDecimal
	KindChar
	KindTimestamp
	KindUUID
	KindBinary
	KindString
	KindSymbol
	KindList
	KindMap
	KindArray
	KindDescribed
)

var kinds = [256]Kind{
	codeDescribed: KindDescribed, codeNull: KindNull,
	codeTrue: KindBool, codeFalse: KindBool, codeBool: KindBool,
	codeUbyte: KindUnsigned, codeUshort: KindUnsigned,
	codeUint0: KindUnsigned, codeSmallUint: KindUnsigned, codeUint: KindUnsigned,
	codeUlong0: KindUnsigned, codeSmallUlong: KindUnsigned, codeUlong: KindUnsigned,
	codeByte: KindSigned, codeShort: KindSigned,
	codeSmallInt: KindSigned, codeInt: KindSigned, codeSmallLong: KindSigned, codeLong: KindSigned,
	codeFloat: KindFloat, codeDouble: KindFloat,
	codeDecimal32: KindDecimal, codeDecimal64: KindDecimal, codeDecimal128: KindDecimal,
	codeChar: KindChar, codeTimestamp: KindTimestamp, codeUUID: KindUUID,
	codeBinary8: KindBinary, codeBinary32: KindBinary,
	codeString8: KindString, codeString32: KindString,
	codeSymbol8: KindSymbol, codeSymbol32: KindSymbol,
	codeList0: KindList, codeList8: KindList, codeList32: KindList,
	codeMap8: KindMap, codeMap32: KindMap,
	codeArray8: KindArray, codeArray32: KindArray,
}

// Value is one value, still in its wire form. The zero Value is null.
type Value struct {
	code byte
	data []byte // without the code and any size
}

// ReadValue takes the first value of data. It does not look inside a list, a map or an array.
func ReadValue(data []byte) (v Value, rest []byte, ok bool) {
	if len(data) == 0 {
		return Value{}, nil, false
	}
	if data[0] != codeDescribed {
		return readData(data[0], data[1:])
	}
	// A descriptor and a value follow, and each may be described itself.
	rest = data[1:]
	for missing := 2; missing > 0; missing-- {
		for len(rest) > 0 && rest[0] == codeDescribed {
			rest = rest[1:]
			missing++
		}
		if len(rest) == 0 {
			return Value{}, nil, false
		}
		_, rest, ok = readData(rest[0], rest[1:])
		if !ok {
			return Value{}, nil, false
		}
	}
	return Value{codeDescribed, data[1 : len(data)-len(rest)]}, rest, true
}

// fixedBytes are the widths of the codes below codeBinary8, by their upper half.
var fixedBytes = [16]uint8{5: 1, 6: 2, 7: 4, 8: 8, 9: 16}

func readData(code byte, data []byte) (v Value, rest []byte, ok bool) {
	size := uint64(fixedBytes[code>>4])
	ok = kinds[code] != KindUnknown && code != codeDescribed
	if ok && code >= codeBinary8 {
		size, data, ok = readSize(code, data)
	}
	if !ok || size > uint64(len(data)) {
		return Value{}, nil, false
	}
	return Value{code, data[:size:size]}, data[size:], true
}

// readSize reads a size or a count, of the width that the code calls for.
func readSize(code byte, data []byte) (size uint64, rest []byte, ok bool) {
	switch {
	case code&wide == 0 && len(data) >= 1:
		return uint64(data[0]), data[1:], true
	case code&wide != 0 && len(data) >= 4:
		return uint64(binary.BigEndian.Uint32(data)), data[4:], true
	default:
		return 0, nil, false
	}
}

// Append writes the value as it was read.
func (v Value) Append(dst []byte) []byte {
	if v.IsNull() {
		return append(dst, codeNull)
	}
	dst = append(dst, v.code)
	switch {
	case v.code < codeBinary8:
	case v.code&wide == 0:
		dst = append(dst, byte(len(v.data)))
	default:
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(v.data)))
	}
	return append(dst, v.data...)
}

// Clone returns a value that does not point into the input.
func (v Value) Clone() Value { return Value{v.code, append([]byte(nil), v.data...)} }

// Kind is the value's type.
func (v Value) Kind() Kind {
	if v.IsNull() {
		return KindNull
	}
	return kinds[v.code]
}

// IsNull tells whether there is no value.
func (v Value) IsNull() bool {
	return v.code == codeNull || v.code == codeDescribed && len(v.data) == 0
}

// Data is the content of a value that is no list, map or array.
func (v Value) Data() []byte { return v.data }

// Bytes gives the content of a string, a symbol or a binary.
func (v Value) Bytes() ([]byte, bool) {
	if kind := kinds[v.code]; kind < KindBinary || kind > KindSymbol {
		return nil, false
	}
	return v.data, true
}

// Text is a copy of what Bytes gives, and empty for other kinds.
func (v Value) Text() string {
	text, _ := v.Bytes()
	return string(text)
}

// Bool gives a boolean.
func (v Value) Bool() (value, ok bool) {
	return v.code == codeTrue || v.code == codeBool && v.data[0] != 0, kinds[v.code] == KindBool
}

func (v Value) bits() (n uint64) {
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

// Uint gives an integer of any type that is not negative.
func (v Value) Uint() (uint64, bool) {
	if kinds[v.code] == KindUnsigned {
		return v.bits(), true
	}
	n, ok := v.Int()
	return uint64(n), ok && n >= 0
}

// Int gives an integer of any type that fits.
func (v Value) Int() (int64, bool) {
	switch kinds[v.code] {
	case KindUnsigned:
		n := int64(v.bits())
		return n, n >= 0
	case KindSigned:
		unused := 64 - 8*len(v.data)
		return int64(v.bits()) << unused >> unused, true
	default:
		return 0, false
	}
}

// Float gives a float or a double.
func (v Value) Float() (float64, bool) {
	switch v.code {
	case codeFloat:
		return float64(math.Float32frombits(uint32(v.bits()))), true
	case codeDouble:
		return math.Float64frombits(v.bits()), true
	default:
		return 0, false
	}
}

// Timestamp gives milliseconds since the Unix epoch.
func (v Value) Timestamp() (int64, bool) {
	if v.code != codeTimestamp {
		return 0, false
	}
	return int64(v.bits()), true
}

// Described splits a described value. For any other, the descriptor is null.
func (v Value) Described() (descriptor, inner Value) {
	if v.Kind() != KindDescribed {
		return Value{}, v
	}
	descriptor, rest, _ := ReadValue(v.data)
	inner, _, _ = ReadValue(rest)
	return descriptor, inner
}

// cursor walks the elements of a list, a map or an array.
type cursor struct {
	rest    []byte
	left    uint64
	code    byte // of an array's elements
	isArray bool
	broken  bool
}

func (v Value) cursor() (c cursor) {
	if v.code < codeList8 {
		return c
	}
	var ok bool
	c.left, c.rest, ok = readSize(v.code, v.data)
	c.isArray = kinds[v.code] == KindArray
	for c.isArray && ok && len(c.rest) > 0 && c.rest[0] == codeDescribed {
		_, c.rest, ok = ReadValue(c.rest[1:]) // the elements come without their descriptor
	}
	if c.isArray && len(c.rest) > 0 {
		c.code, c.rest = c.rest[0], c.rest[1:]
	}
	// Elements of no width take no room, so only this bounds their number.
	c.broken = !ok || c.left > uint64(len(c.rest)) && c.left > MaxEntries
	return c
}

func (c *cursor) next() (v Value, ok bool) {
	if c.left == 0 || c.broken {
		return Value{}, false
	}
	c.left--
	if c.isArray {
		v, c.rest, ok = readData(c.code, c.rest)
	} else {
		v, c.rest, ok = ReadValue(c.rest)
	}
	c.broken = !ok
	return v, ok
}

// Len is the number of elements that a list or an array claims, or of a map's entries.
func (v Value) Len() int {
	count := v.cursor().left
	if v.Kind() == KindMap {
		count /= 2
	}
	return int(min(count, math.MaxInt32))
}

// Elements yields those of a list or an array, up to any malformed bytes.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for c := v.cursor(); ; {
			element, ok := c.next()
			if !ok || !yield(element) {
				return
			}
		}
	}
}

// Entries yields the keys and values of a map, up to any malformed bytes.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for c := v.cursor(); kinds[v.code] == KindMap; {
			key, _ := c.next()
			value, ok := c.next()
			if !ok || !yield(key, value) {
				return
			}
		}
	}
}

// Get finds the value of a map's string or symbol key, or null.
func (v Value) Get(name string) Value {
	for key, value := range v.Entries() {
		if text, ok := key.Bytes(); ok && string(text) == name {
			return value
		}
	}
	return Value{}
}

// At is an element of a list, or null.
func (v Value) At(index int) Value {
	for element := range v.Elements() {
		if index == 0 {
			return element
		}
		index--
	}
	return Value{}
}

// Has tells whether a field of one or many symbols has this one.
func (v Value) Has(symbol string) bool {
	for element := range v.Elements() {
		if element.Text() == symbol {
			return true
		}
	}
	return v.Text() == symbol
}

// Limits on the values that the broker looks into. A message's body is not among them.
const (
	MaxDepth   = 30   // of lists, maps, arrays and descriptors within one another
	MaxEntries = 1024 // of a map
)

// Validate checks the value at every depth.
func (v Value) Validate() *Error { return v.validate(1) }

func (v Value) validate(depth int) *Error {
	kind := v.Kind()
	switch {
	case kind < KindList:
		return nil
	case depth > MaxDepth:
		return Errorf(DecodeError, "values are nested more than %d deep", MaxDepth)
	case kind == KindDescribed:
		descriptor, inner := v.Described()
		if descriptor.Kind() >= KindList {
			return Errorf(DecodeError, "a descriptor is neither a symbol nor a number")
		}
		return inner.validate(depth + 1)
	}
	c := v.cursor()
	switch {
	case kind == KindMap && c.left%2 != 0:
		return Errorf(DecodeError, "a map has a key without a value")
	case kind == KindMap && c.left > 2*MaxEntries:
		return Errorf(DecodeError, "a map has more than %d entries", MaxEntries)
	case c.isArray && !c.broken && len(c.rest) == 0 && c.code>>4 == codeNull>>4 && kinds[c.code] != KindUnknown:
		return nil // its elements have no width
	}
	for element, ok := c.next(); ok; element, ok = c.next() {
		if err := element.validate(depth + 1); err != nil {
			return err
		}
	}
	if c.broken || len(c.rest) > 0 {
		return Errorf(DecodeError, "the elements of a list, map or array do not match its size and count")
	}
	return nil
}
