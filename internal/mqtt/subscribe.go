package mqtt

import "encoding/binary"

// Options are those of a subscription, in their wire form. Before version 5 they are its QoS.
type Options uint8

// The options besides the QoS.
const (
	NoLocal           Options = 0x04 // not the client's own messages
	RetainAsPublished Options = 0x08
	RetainedIfNew     Options = 0x10 // retained messages only if the subscription did not exist
	RetainedNever     Options = 0x20

	qosOptions      Options = 0x03
	reservedOptions Options = 0xC0
)

// QoS is the highest that the subscription's messages are delivered with.
func (o Options) QoS() uint8 { return uint8(o & qosOptions) }

// Has tells whether all the given options are set.
func (o Options) Has(wanted Options) bool { return o&wanted == wanted }

// Subscription is one entry of a SUBSCRIBE, or without Options of an UNSUBSCRIBE.
type Subscription struct {
	Filter  string
	Options Options
}

// Subscribe is a SUBSCRIBE or an UNSUBSCRIBE.
type Subscribe struct {
	Type          Type
	PacketID      uint16
	Properties    Properties
	Subscriptions []Subscription
}

// ParseSubscribe reads the packet after its header.
func ParseSubscribe(t Type, body []byte, version Version) (Subscribe, *Error) {
	allowed := userOnly
	if t == SUBSCRIBE {
		allowed = ofSubscribe
	}
	f := fields{rest: body}
	s := Subscribe{Type: t, PacketID: f.packetID(), Properties: f.properties(version, allowed)}
	if len(f.rest) == 0 {
		f.fail(Errorf(ProtocolError, "%s names no topic filter", t))
	}
	for len(f.rest) > 0 {
		entry := Subscription{Filter: string(f.text())}
		if t == SUBSCRIBE {
			entry.Options = Options(f.byte())
		}
		if err := entry.check(version); err != nil {
			f.fail(err)
		}
		s.Subscriptions = append(s.Subscriptions, entry)
	}
	return s, f.err
}

func (s Subscription) check(version Version) *Error {
	group, _, valid := SplitShare(s.Filter)
	switch o := s.Options; {
	case o&reservedOptions != 0, version < V5 && o&^qosOptions != 0:
		return Errorf(MalformedPacket, "a subscription cannot have the options 0x%02X", o)
	case o.QoS() > 2, o.Has(RetainedIfNew | RetainedNever):
		return Errorf(ProtocolError, "a subscription cannot have the options 0x%02X", o)
	case !valid:
		return Errorf(TopicFilterInvalid, "%.256q is not a topic filter", s.Filter)
	case group != "" && o.Has(NoLocal):
		return Errorf(ProtocolError, "a shared subscription cannot be No Local")
	}
	return nil
}

// Append appends the packet.
func (s Subscribe) Append(dst []byte, version Version) []byte {
	body := appendProperties(binary.BigEndian.AppendUint16(nil, s.PacketID), version, s.Properties)
	for _, entry := range s.Subscriptions {
		body = appendString(body, entry.Filter)
		if s.Type == SUBSCRIBE {
			body = append(body, byte(entry.Options))
		}
	}
	return AppendPacket(dst, s.Type, body)
}

// Suback is a SUBACK or an UNSUBACK.
type Suback struct {
	Type     Type
	PacketID uint16
	Reasons  []Reason // one for each filter; the QoS of a subscription that was granted
}

// ParseSuback reads the packet after its header.
func ParseSuback(t Type, body []byte, version Version) (Suback, *Error) {
	f := fields{rest: body}
	s := Suback{Type: t, PacketID: f.packetID()}
	f.properties(version, ofAck)
	for _, reason := range f.rest {
		s.Reasons = append(s.Reasons, Reason(reason))
	}
	return s, f.err
}

// Append appends the packet. Before version 5 there is one code for all
// failures, and an UNSUBACK has none.
func (s Suback) Append(dst []byte, version Version) []byte {
	body := appendProperties(binary.BigEndian.AppendUint16(nil, s.PacketID), version, nil)
	for _, reason := range s.Reasons {
		if version >= V5 {
			body = append(body, byte(reason))
		} else if s.Type == SUBACK {
			body = append(body, byte(min(reason, UnspecifiedError)))
		}
	}
	return AppendPacket(dst, s.Type, body)
}
