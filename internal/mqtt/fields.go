package mqtt

import (
	"encoding/binary"
	"math"
)

const (
	maxStringBytes = math.MaxUint16
	maxVarintBytes = 4

	// MaxVarint is the largest length of a packet, and the largest subscription identifier.
	MaxVarint = 1<<(7*maxVarintBytes) - 1
)

// errShort is the error of a packet that ends within a field.
var errShort = Errorf(MalformedPacket, "a packet ends within a field")

// fields reads a packet. After its first error it returns only zeros.
type fields struct {
	rest []byte
	err  *Error
}

func (f *fields) fail(err *Error) {
	if f.err == nil {
		f.rest, f.err = nil, err
	}
}

func (f *fields) take(n int) []byte {
	if n > len(f.rest) {
		f.fail(errShort)
		return nil
	}
	taken := f.rest[:n:n]
	f.rest = f.rest[n:]
	return taken
}

// number reads a big-endian integer of so many bytes.
func (f *fields) number(size int) (n uint32) {
	for _, b := range f.take(size) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (f *fields) byte() byte { return byte(f.number(1)) }

func (f *fields) varint() (n uint32) {
	for i := range maxVarintBytes {
		b := f.byte()
		n |= uint32(b&0x7F) << (7 * i)
		if b == 0 && i > 0 {
			f.fail(Errorf(MalformedPacket, "a variable byte integer is longer than its value needs"))
		}
		if b < 0x80 {
			return n
		}
	}
	f.fail(Errorf(MalformedPacket, "a variable byte integer has more than %d bytes", maxVarintBytes))
	return 0
}

func (f *fields) binary() []byte { return f.take(int(f.number(2))) }

func (f *fields) text() []byte {
	text := f.binary()
	if !ValidText(text) {
		f.fail(Errorf(MalformedPacket, "a string is not UTF-8, or holds U+0000"))
	}
	return text
}

func (f *fields) packetID() uint16 {
	id := uint16(f.number(2))
	if id == 0 {
		f.fail(Errorf(ProtocolError, "a packet identifier is 0"))
	}
	return id
}

// properties reads nothing before version 5.
func (f *fields) properties(version Version, allowed propertySet) Properties {
	if version < V5 {
		return nil
	}
	list := Properties(f.take(int(f.varint())))
	if err := list.check(allowed); err != nil {
		f.fail(err)
		return nil
	}
	return list
}

func (f *fields) end() *Error {
	if len(f.rest) > 0 {
		f.fail(Errorf(MalformedPacket, "a packet goes on after its last field"))
	}
	return f.err
}

func appendVarint(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func varintBytes(n int) (size int) {
	for size = 1; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

func appendString[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func appendProperties(dst []byte, version Version, list Properties) []byte {
	if version < V5 {
		return dst
	}
	return append(appendVarint(dst, len(list)), list...)
}
