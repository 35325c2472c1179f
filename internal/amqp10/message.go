package amqp10

import "github.com/warren-broker/warren/internal/wire"

// Message is a message's sections as they were encoded. Any may be empty.
// Delivery annotations are for one hop, and are not kept.
type Message struct {
	Header, Annotations, Properties, Application []byte

	// Body is the content of a body that is one data section, and BodyPrefix
	// is the start of that section. Any other body is whole in Body.
	BodyPrefix, Body []byte

	Footer []byte
}

// The fields of the properties section.
const (
	MessageIDField = iota
	UserIDField
	ToField
	SubjectField
	ReplyToField
	CorrelationIDField
	ContentTypeField
	ContentEncodingField
	AbsoluteExpiryTimeField
	CreationTimeField
	GroupIDField
	GroupSequenceField
	ReplyToGroupIDField
)

// PropertyNames are the names of those fields.
var PropertyNames = []string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

// sectionKinds has the kind of each section's value, from HeaderType on. An amqp-value may have any.
var sectionKinds = [...]Kind{KindList, KindMap, KindMap, KindList, KindMap, KindBinary, KindList, KindUnknown, KindMap}

func (d Descriptor) isBody() bool { return d >= DataType && d <= ValueType }

// Parse checks the order of the sections, and all of each but the inside of the body.
func (m *Message) Parse(payload []byte) *Error {
	*m = Message{}
	var last Descriptor
	var body []byte // from the first of its sections on
	for len(payload) > 0 {
		v, rest, _ := ReadValue(payload)
		section := payload[:len(payload)-len(rest)]
		kind, content := v.Type()
		if err := checkSection(last, kind, content); err != nil {
			return err
		}
		switch kind {
		case HeaderType:
			m.Header = section
		case DeliveryAnnotationsType:
		case MessageAnnotationsType:
			m.Annotations = section
		case PropertiesType:
			m.Properties = section
		case ApplicationPropertiesType:
			m.Application = section
		case FooterType:
			m.Footer = section
		default:
			if body == nil {
				body = payload
			}
			m.BodyPrefix, m.Body = nil, body[:len(body)-len(rest)]
			if kind == DataType && last != DataType && !content.IsNull() {
				m.BodyPrefix, m.Body = section[:len(section)-len(content.data)], content.data
			}
		}
		last, payload = kind, rest
	}
	return nil
}

func checkSection(last, kind Descriptor, content Value) *Error {
	if err := (SectionStart{Type: kind, kind: content.Kind()}).CheckAfter(last); err != nil {
		return err
	}
	if kind.isBody() {
		return nil
	}
	return content.Validate()
}

// Content is the value of the first section in some bytes, or null.
func Content(section []byte) Value {
	v, _, _ := ReadValue(section)
	_, content := v.Described()
	return content
}

// BodyValue is the content of a body's first section.
func (m *Message) BodyValue() Value {
	if len(m.BodyPrefix) > 0 {
		return Binary(m.Body)
	}
	return Content(m.Body)
}

// AppendStored appends all but the Body, as command.Envelope.Sections has it.
// This form is in the log, so it must not change.
func (m *Message) AppendStored(dst []byte) []byte {
	for _, part := range [...][]byte{m.Header, m.Annotations, m.Properties, m.Application, m.BodyPrefix, m.Footer} {
		dst = wire.AppendBytes(dst, part)
	}
	return dst
}

// ParseStored reads what AppendStored wrote.
func (m *Message) ParseStored(stored []byte) {
	r := wire.NewReader(stored)
	*m = Message{Header: r.Bytes(), Annotations: r.Bytes(), Properties: r.Bytes(), Application: r.Bytes(), BodyPrefix: r.Bytes(), Footer: r.Bytes()}
}

// AppendDataPrefix starts a data section of so many bytes.
func AppendDataPrefix(dst []byte, bodyBytes uint64) []byte {
	return appendSize(DataType.append(dst), codeBinary8, bodyBytes)
}

// IsEncodedBody tells whether a body is made of body sections. Of one that is
// not whole it can check only the start.
func IsEncodedBody(start []byte, whole bool) bool {
	if len(start) == 0 || start[0] != codeDescribed {
		return false
	}
	descriptor, _, _ := ReadValue(start[1:])
	var m Message
	return descriptorOf(descriptor).isBody() && (!whole || m.Parse(start) == nil)
}
