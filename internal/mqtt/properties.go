package mqtt

import (
	"encoding/binary"
	"iter"
)

// PropertyID names a property of MQTT 5.
type PropertyID uint8

// The properties.
const (
	PayloadFormat              PropertyID = 0x01
	MessageExpiry              PropertyID = 0x02
	ContentType                PropertyID = 0x03
	ResponseTopic              PropertyID = 0x08
	CorrelationData            PropertyID = 0x09
	SubscriptionID             PropertyID = 0x0B
	SessionExpiry              PropertyID = 0x11
	AssignedClientID           PropertyID = 0x12
	ServerKeepAlive            PropertyID = 0x13
	AuthenticationMethod       PropertyID = 0x15
	AuthenticationData         PropertyID = 0x16
	RequestProblemInformation  PropertyID = 0x17
	WillDelay                  PropertyID = 0x18
	RequestResponseInformation PropertyID = 0x19
	ResponseInformation        PropertyID = 0x1A
	ServerReference            PropertyID = 0x1C
	ReasonString               PropertyID = 0x1F
	ReceiveMaximum             PropertyID = 0x21
	TopicAliasMaximum          PropertyID = 0x22
	TopicAlias                 PropertyID = 0x23
	MaximumQoS                 PropertyID = 0x24
	RetainAvailable            PropertyID = 0x25
	UserProperty               PropertyID = 0x26
	MaximumPacketSize          PropertyID = 0x27
	WildcardsAvailable         PropertyID = 0x28
	SubscriptionIDsAvailable   PropertyID = 0x29
	SharesAvailable            PropertyID = 0x2A
)

type form uint8

const (
	unknownForm form = iota
	flagForm
	twoBytesForm
	fourBytesForm
	varintForm
	textForm
	binaryForm
	pairForm
)

var forms = [256]form{
	PayloadFormat: flagForm, RequestProblemInformation: flagForm, RequestResponseInformation: flagForm, MaximumQoS: flagForm,
	RetainAvailable: flagForm, WildcardsAvailable: flagForm, SubscriptionIDsAvailable: flagForm, SharesAvailable: flagForm,
	ServerKeepAlive: twoBytesForm, ReceiveMaximum: twoBytesForm, TopicAliasMaximum: twoBytesForm, TopicAlias: twoBytesForm,
	MessageExpiry: fourBytesForm, SessionExpiry: fourBytesForm, WillDelay: fourBytesForm, MaximumPacketSize: fourBytesForm,
	SubscriptionID: varintForm,
	ContentType:    textForm, ResponseTopic: textForm, AssignedClientID: textForm, AuthenticationMethod: textForm,
	ResponseInformation: textForm, ServerReference: textForm, ReasonString: textForm,
	CorrelationData: binaryForm, AuthenticationData: binaryForm,
	UserProperty: pairForm,
}

// propertySet has a bit for each PropertyID.
type propertySet uint64

// The properties that each packet may have.
const (
	userOnly     propertySet = 1 << UserProperty
	ofMessage                = userOnly | 1<<PayloadFormat | 1<<MessageExpiry | 1<<ContentType | 1<<ResponseTopic | 1<<CorrelationData
	ofWill                   = ofMessage | 1<<WillDelay
	ofPublish                = ofMessage | 1<<TopicAlias | 1<<SubscriptionID
	ofAck                    = userOnly | 1<<ReasonString
	ofSubscribe              = userOnly | 1<<SubscriptionID
	ofDisconnect             = ofAck | 1<<SessionExpiry | 1<<ServerReference
	ofHandshake              = userOnly | 1<<SessionExpiry | 1<<AuthenticationMethod | 1<<AuthenticationData |
		1<<ReceiveMaximum | 1<<TopicAliasMaximum | 1<<MaximumPacketSize
	ofConnect = ofHandshake | 1<<RequestProblemInformation | 1<<RequestResponseInformation
	ofConnack = ofHandshake | ofDisconnect | 1<<AssignedClientID | 1<<ServerKeepAlive | 1<<ResponseInformation | 1<<MaximumQoS |
		1<<RetainAvailable | 1<<WildcardsAvailable | 1<<SubscriptionIDsAvailable | 1<<SharesAvailable

	neverZero propertySet = 1<<ReceiveMaximum | 1<<MaximumPacketSize | 1<<SubscriptionID
)

func (s propertySet) has(id PropertyID) bool { return s>>id&1 != 0 }

// Properties is a list of them in wire form, without its length.
type Properties []byte

// Property has a Number, or Data, or as a user property a Name and Data.
type Property struct {
	ID         PropertyID
	Number     uint32
	Name, Data []byte
}

func (f *fields) property() (p Property) {
	p.ID = PropertyID(f.byte())
	switch forms[p.ID] {
	case flagForm:
		p.Number = f.number(1)
	case twoBytesForm:
		p.Number = f.number(2)
	case fourBytesForm:
		p.Number = f.number(4)
	case varintForm:
		p.Number = f.varint()
	case textForm, binaryForm:
		p.Data = f.binary()
	case pairForm:
		p.Name, p.Data = f.binary(), f.binary()
	default:
		f.fail(Errorf(MalformedPacket, "there is no property 0x%02X", p.ID))
	}
	return p
}

func (list Properties) check(allowed propertySet) *Error {
	var seen propertySet
	f := fields{rest: list}
	for len(f.rest) > 0 {
		p := f.property()
		mayRepeat := p.ID == UserProperty || p.ID == SubscriptionID && allowed == ofPublish
		switch {
		case f.err != nil:
			return Errorf(MalformedPacket, "in the properties, %s", f.err.Text)
		case !allowed.has(p.ID):
			return Errorf(MalformedPacket, "property 0x%02X does not belong in this packet", p.ID)
		case forms[p.ID] != binaryForm && (!ValidText(p.Name) || !ValidText(p.Data)):
			return Errorf(MalformedPacket, "property 0x%02X is not UTF-8, or holds U+0000", p.ID)
		case seen.has(p.ID) && !mayRepeat:
			return Errorf(ProtocolError, "property 0x%02X is given twice", p.ID)
		case forms[p.ID] == flagForm && p.Number > 1, neverZero.has(p.ID) && p.Number == 0:
			return Errorf(ProtocolError, "property 0x%02X cannot be %d", p.ID, p.Number)
		case p.ID == ResponseTopic && !ValidTopic(p.Data):
			return Errorf(ProtocolError, "the response topic is empty or holds a wildcard")
		}
		seen |= 1 << p.ID
	}
	return nil
}

// All yields the properties in their order.
func (list Properties) All() iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for f := (fields{rest: list}); len(f.rest) > 0; {
			if !yield(f.property()) {
				return
			}
		}
	}
}

// Get returns the first property of a kind.
func (list Properties) Get(id PropertyID) (Property, bool) {
	for p := range list.All() {
		if p.ID == id {
			return p, true
		}
	}
	return Property{}, false
}

// Number returns a numeric property, or otherwise if the list lacks it.
func (list Properties) Number(id PropertyID, otherwise uint32) uint32 {
	if p, given := list.Get(id); given {
		return p.Number
	}
	return otherwise
}

// Append adds a property.
func (list Properties) Append(p Property) Properties {
	list = append(list, byte(p.ID))
	switch forms[p.ID] {
	case flagForm:
		return append(list, byte(p.Number))
	case twoBytesForm:
		return binary.BigEndian.AppendUint16(list, uint16(p.Number))
	case fourBytesForm:
		return binary.BigEndian.AppendUint32(list, p.Number)
	case varintForm:
		return appendVarint(list, int(p.Number))
	case pairForm:
		return appendString(appendString(list, p.Name), p.Data)
	default:
		return appendString(list, p.Data)
	}
}

// AppendNumber adds a numeric property.
func (list Properties) AppendNumber(id PropertyID, n uint32) Properties {
	return list.Append(Property{ID: id, Number: n})
}

// AppendData adds a property that is text or binary.
func (list Properties) AppendData(id PropertyID, data []byte) Properties {
	return list.Append(Property{ID: id, Data: data})
}
