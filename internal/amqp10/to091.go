package amqp10

import (
	"bytes"
	"math"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
)

// EncodedType is the property type of a 0-9-1 message whose body is in the encoding of AMQP 1.0.
const EncodedType = "amqp-1.0"

// The annotations and headers that a conversion knows.
const (
	exchangeAnnotation   = "x-exchange"
	routingKeyAnnotation = "x-routing-key"
	typeAnnotation       = "x-basic-type"
	copiesAnnotation     = "x-cc"
	deathsAnnotation     = "x-opt-deaths"

	messageIDHeader     = "x-message-id"
	correlationIDHeader = "x-correlation-id"
	replyTopicHeader    = "x-reply-to-topic" // MQTT's response topic
	replyTopicPrefix    = ExchangePrefix + "amq.topic/"
)

var encodedType = []byte(EncodedType)

// IsAnnotation tells whether a header's name is one that the annotations of AMQP 1.0 may have.
func IsAnnotation(name []byte) bool { return len(name) >= 2 && name[0] == 'x' && name[1] == '-' }

// Converter gives messages the properties that AMQP 0-9-1 shows, and that the
// broker routes by. It reuses its memory.
type Converter struct {
	amqp.Properties
	texts   []byte // of numbers and uuids
	encoded []byte
}

// Convert returns encoded properties, which are valid until its next call.
func (c *Converter) Convert(m *Message) ([]byte, *Error) {
	c.Properties = amqp.Properties{Headers: c.Headers[:0]}
	c.texts = c.texts[:0]
	if err := c.takeHeader(Content(m.Header)); err != nil {
		return nil, err
	}
	c.takeAnnotations(Content(m.Annotations))
	if err := c.takeProperties(Content(m.Properties)); err != nil {
		return nil, err
	}
	c.takeApplication(Content(m.Application))
	if len(m.BodyPrefix) == 0 && len(m.Body) > 0 {
		c.set(amqp.HasType, &c.Type, encodedType)
	}
	if len(c.Headers) > 0 {
		c.Flags |= amqp.HasHeaders
	}
	c.encoded = c.Append(c.encoded[:0])
	return c.encoded, nil
}

// set leaves out a text that is empty or does not fit.
func (c *Converter) set(flag uint16, property *[]byte, text []byte) {
	if len(text) > 0 && len(text) <= amqp.MaxShortString {
		c.Flags |= flag
		*property = text
	}
}

func (c *Converter) decimal(n uint64) []byte {
	start := len(c.texts)
	c.texts = strconv.AppendUint(c.texts, n, 10)
	return c.texts[start:]
}

func (c *Converter) takeHeader(list Value) *Error {
	f := fieldsOf(list)
	c.Flags |= amqp.HasDeliveryMode
	c.DeliveryMode = 1
	if f.flag() {
		c.DeliveryMode = 2
	}
	if priority := f.upTo(math.MaxUint8); priority.Set {
		c.Flags |= amqp.HasPriority
		c.Priority = uint8(priority.Value)
	}
	if ttl := f.optional(); ttl.Set {
		c.set(amqp.HasExpiration, &c.Expiration, c.decimal(uint64(ttl.Value)))
	}
	return f.err("the message's header")
}

func (c *Converter) takeAnnotations(annotations Value) {
	for key, value := range annotations.Entries() {
		switch name, _ := key.Bytes(); {
		case !IsAnnotation(name), string(name) == exchangeAnnotation, string(name) == routingKeyAnnotation:
		case string(name) == typeAnnotation:
			text, _ := value.Bytes()
			c.set(amqp.HasType, &c.Type, text)
		case string(name) == copiesAnnotation:
			c.Headers = appendField(c.Headers, []byte("CC"), value)
		default:
			c.Headers = appendField(c.Headers, name, value)
		}
	}
}

func (c *Converter) takeProperties(list Value) *Error {
	f := fieldsOf(list)
	c.takeID(f.value(), amqp.HasMessageID, &c.MessageID, messageIDHeader)
	user := f.bytes()
	f.require(len(user) <= amqp.MaxShortString) // it must not get past the check of its sender
	c.set(amqp.HasUserID, &c.UserID, user)
	f.skip(2) // to and subject
	replyTo, _ := f.value().Bytes()
	c.takeReplyTo(replyTo)
	c.takeID(f.value(), amqp.HasCorrelationID, &c.CorrelationID, correlationIDHeader)
	c.set(amqp.HasContentType, &c.ContentType, f.bytes())
	c.set(amqp.HasContentEncoding, &c.ContentEncoding, f.bytes())
	f.skip(1) // absolute-expiry-time
	if millis, _ := f.value().Timestamp(); millis > 0 {
		c.Flags |= amqp.HasTimestamp
		c.Timestamp = uint64(millis / 1000)
	}
	c.set(amqp.HasAppID, &c.AppID, f.bytes())
	return f.err("the message's properties")
}

func (c *Converter) takeID(id Value, flag uint16, property *[]byte, header string) {
	switch kind := id.Kind(); {
	case kind == KindNull:
	case kind == KindUnsigned:
		c.set(flag, property, c.decimal(id.bits()))
	case kind == KindUUID:
		start := len(c.texts)
		c.texts = appendUUID(c.texts, id.data)
		c.set(flag, property, c.texts[start:])
	case kind == KindString && len(id.data) <= amqp.MaxShortString:
		c.set(flag, property, id.data)
	default:
		c.Headers = appendField(c.Headers, []byte(header), id)
	}
}

func (c *Converter) takeReplyTo(address []byte) {
	if escaped, found := bytes.CutPrefix(address, []byte(QueuePrefix)); found {
		if queue, ok := Unescape(escaped); ok {
			address = queue
		}
	} else if escaped, found := bytes.CutPrefix(address, []byte(replyTopicPrefix)); found {
		if topic, ok := Unescape(escaped); ok {
			c.Headers = appendField(c.Headers, []byte(replyTopicHeader), stringOrBinary(topic))
		}
	}
	c.set(amqp.HasReplyTo, &c.ReplyTo, address)
}

func (c *Converter) takeApplication(properties Value) {
	annotations := c.Headers
	for key, value := range properties.Entries() {
		name, isText := key.Bytes()
		// The names CC and BCC would make routing keys of an application's own values.
		if !isText || string(name) == "CC" || string(name) == "BCC" {
			continue
		}
		if IsAnnotation(name) && hasField(annotations, name) {
			continue
		}
		c.Headers = appendField(c.Headers, name, value)
	}
}

func hasField(table amqp.Table, name []byte) bool {
	_, found := table.Get(string(name))
	return found
}
