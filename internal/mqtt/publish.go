package mqtt

import "encoding/binary"

// Publish is a PUBLISH packet up to its payload, which may be too large to hold at once.
type Publish struct {
	Topic        []byte
	QoS          uint8
	Retain, Dup  bool
	PacketID     uint16
	Properties   Properties
	PayloadBytes int
}

// Parse reads what has arrived of the packet after its header, and returns where
// the payload starts in that. It returns 0 if more must arrive first.
func (p *Publish) Parse(h Header, data []byte, version Version) (payloadAt int, err *Error) {
	*p = Publish{QoS: h.Flags >> qosShift & 3, Retain: h.Flags&retainFlag != 0, Dup: h.Flags&dupFlag != 0}
	if p.QoS > 2 {
		return 0, Errorf(MalformedPacket, "a PUBLISH has QoS 3")
	}
	if p.Dup && p.QoS == 0 {
		return 0, Errorf(ProtocolError, "a PUBLISH with QoS 0 is marked as sent again")
	}
	data = data[:min(len(data), h.Rest)]
	f := fields{rest: data}
	p.Topic = f.text()
	if p.QoS > 0 {
		p.PacketID = f.packetID()
	}
	p.Properties = f.properties(version, ofPublish)
	if f.err == errShort && len(data) < h.Rest {
		return 0, nil
	}
	payloadAt = len(data) - len(f.rest)
	p.PayloadBytes = h.Rest - payloadAt
	return payloadAt, f.err
}

func (p *Publish) restBytes(version Version) int {
	size := 2 + len(p.Topic) + p.PayloadBytes
	if p.QoS > 0 {
		size += 2
	}
	if version >= V5 {
		size += varintBytes(len(p.Properties)) + len(p.Properties)
	}
	return size
}

// Fits tells whether the whole packet has at most so many bytes, and can be encoded.
func (p *Publish) Fits(version Version, packetBytes uint32) bool {
	rest := p.restBytes(version)
	return rest <= MaxVarint && uint32(1+varintBytes(rest)+rest) <= packetBytes
}

// Append appends all but the payload.
func (p *Publish) Append(dst []byte, version Version) []byte {
	first := byte(PUBLISH)<<4 | p.QoS<<qosShift
	if p.Retain {
		first |= retainFlag
	}
	if p.Dup {
		first |= dupFlag
	}
	dst = appendString(appendVarint(append(dst, first), p.restBytes(version)), p.Topic)
	if p.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, p.PacketID)
	}
	return appendProperties(dst, version, p.Properties)
}

// Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP.
type Ack struct {
	Type     Type
	PacketID uint16
	Reason   Reason
}

// ParseAck reads the packet after its header.
func ParseAck(t Type, body []byte, version Version) (Ack, *Error) {
	f := fields{rest: body}
	ack := Ack{Type: t, PacketID: f.packetID()}
	ack.Reason, _ = f.outcome(version, ofAck)
	return ack, f.end()
}

// outcome reads a reason and properties, either of which may be left out.
func (f *fields) outcome(version Version, allowed propertySet) (reason Reason, list Properties) {
	if version >= V5 && len(f.rest) > 0 {
		reason = Reason(f.byte())
	}
	if len(f.rest) > 0 {
		list = f.properties(version, allowed)
	}
	return reason, list
}

// Append leaves out the reason before version 5.
func (a Ack) Append(dst []byte, version Version) []byte {
	first, high, low := byte(a.Type)<<4|a.Type.flags(), byte(a.PacketID>>8), byte(a.PacketID)
	if version < V5 || a.Reason == Success {
		return append(dst, first, 2, high, low)
	}
	return append(dst, first, 3, high, low, byte(a.Reason))
}
