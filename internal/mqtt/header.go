package mqtt

// Version is a protocol level.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string {
	return map[Version]string{V31: "3.1", V311: "3.1.1", V5: "5.0"}[v]
}

// Type is a kind of packet.
type Type uint8

// The kinds of packet.
const (
	CONNECT Type = iota + 1
	CONNACK
	PUBLISH
	PUBACK
	PUBREC
	PUBREL
	PUBCOMP
	SUBSCRIBE
	SUBACK
	UNSUBSCRIBE
	UNSUBACK
	PINGREQ
	PINGRESP
	DISCONNECT
	AUTH
)

func (t Type) String() string {
	return [16]string{
		"a packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t&0xF]
}

const (
	retainFlag = 0x1
	qosShift   = 1
	dupFlag    = 0x8
)

// flags are those that the standard fixes for all but PUBLISH.
func (t Type) flags() byte {
	if t == PUBREL || t == SUBSCRIBE || t == UNSUBSCRIBE {
		return 1 << qosShift
	}
	return 0
}

// Header is the fixed header of a packet.
type Header struct {
	Type  Type
	Flags byte
	Bytes int // of the header itself; 0 if it has not all arrived
	Rest  int // bytes of the packet after it
}

// PacketBytes is the size of the whole packet.
func (h Header) PacketBytes() int { return h.Bytes + h.Rest }

// ParseHeader reads the start of data.
func ParseHeader(data []byte, version Version) (Header, *Error) {
	f := fields{rest: data}
	first, rest := f.byte(), f.varint()
	if f.err == errShort {
		return Header{}, nil
	}
	h := Header{Type: Type(first >> 4), Flags: first & 0xF, Bytes: len(data) - len(f.rest), Rest: int(rest)}
	flags := h.Flags
	if version == V31 && h.Type.flags() != 0 {
		flags &^= dupFlag // it marks any packet that is sent again
	}
	if h.Type == 0 || h.Type != PUBLISH && flags != h.Type.flags() {
		f.fail(Errorf(MalformedPacket, "no packet starts with 0x%02X", first))
	}
	return h, f.err
}

// AppendPacket appends a packet of any type but PUBLISH.
func AppendPacket(dst []byte, t Type, body []byte) []byte {
	return append(appendVarint(append(dst, byte(t)<<4|t.flags()), len(body)), body...)
}
