package stomp

import (
	"math"
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
)

const persistentMode = 2

// textProperties are the headers that stand for a message's properties of text.
var textProperties = [...]struct {
	name string
	flag uint16
}{
	{"content-type", amqp.HasContentType},
	{"content-encoding", amqp.HasContentEncoding},
	{"correlation-id", amqp.HasCorrelationID},
	{"reply-to", amqp.HasReplyTo},
	{"expiration", amqp.HasExpiration},
	{"amqp-message-id", amqp.HasMessageID},
	{"type", amqp.HasType},
	{"user-id", amqp.HasUserID},
	{"app-id", amqp.HasAppID},
}

// textFields are in the order of textProperties.
func textFields(p *amqp.Properties) [len(textProperties)]*[]byte {
	return [...]*[]byte{&p.ContentType, &p.ContentEncoding, &p.CorrelationID, &p.ReplyTo, &p.Expiration, &p.MessageID, &p.Type, &p.UserID, &p.AppID}
}

func textProperty(name string) (index int, found bool) {
	for i, property := range textProperties {
		if property.name == name {
			return i, true
		}
	}
	return 0, false
}

// brokersHeaders are those of a MESSAGE that a client may trust, so no publisher's header takes their place.
var brokersHeaders = []string{"destination", "subscription", "message-id", "ack", "redelivered", "content-length", "user-id"}

// propertiesOf reads the headers of a SEND. The result is valid until the next call.
func (c *codec) propertiesOf(f *frame) (amqp.Properties, error) {
	p := amqp.Properties{Headers: c.table[:0]}
	for _, h := range f.headers {
		if err := setProperty(&p, h); err != nil {
			return p, err
		}
	}
	if len(p.Headers) > 0 {
		p.Flags |= amqp.HasHeaders
	}
	c.table = p.Headers
	return p, nil
}

func setProperty(p *amqp.Properties, h header) error {
	if i, found := textProperty(h.name); found {
		if len(h.value) > amqp.MaxShortString {
			return invalid("the header '%s' is longer than %d bytes", h.name, amqp.MaxShortString)
		}
		*textFields(p)[i] = []byte(h.value)
		p.Flags |= textProperties[i].flag
		return nil
	}
	switch h.name {
	case "destination", "content-length", "receipt", "transaction": // they belong to the frame
	case "message-id":
		return invalid("SEND may not have the header 'message-id': use 'amqp-message-id'")
	case "persistent":
		persistent, err := h.flag()
		if persistent {
			p.DeliveryMode, p.Flags = persistentMode, p.Flags|amqp.HasDeliveryMode
		}
		return err
	case "priority":
		n, err := h.number(0, math.MaxUint8)
		p.Priority, p.Flags = uint8(n), p.Flags|amqp.HasPriority
		return err
	case "timestamp":
		n, err := h.number(0, math.MaxInt64)
		p.Timestamp, p.Flags = uint64(n), p.Flags|amqp.HasTimestamp
		return err
	default:
		if len(h.name) > amqp.MaxShortString {
			return invalid("the name of the header %.40q is longer than %d bytes", h.name, amqp.MaxShortString)
		}
		p.Headers = p.Headers.Append(h.name, amqp.String(h.value))
	}
	return nil
}

// appendProperties writes a message's properties, and then its headers. Of two with one name, a client takes the first.
func appendProperties(dst []byte, v version, p *amqp.Properties) []byte {
	for i, field := range textFields(p) {
		property, value := textProperties[i], *field
		if p.Flags&property.flag == 0 {
			continue
		}
		if property.flag == amqp.HasReplyTo {
			value = replyDestination(value)
		}
		dst = appendHeader(dst, v, property.name, value)
	}
	if p.DeliveryMode == persistentMode {
		dst = append(dst, "persistent:true\n"...)
	}
	if p.Flags&amqp.HasPriority != 0 {
		dst = appendHeader(dst, v, "priority", strconv.Itoa(int(p.Priority)))
	}
	if p.Flags&amqp.HasTimestamp != 0 {
		dst = appendHeader(dst, v, "timestamp", strconv.FormatUint(p.Timestamp, 10))
	}
	for name, value := range p.Headers.All() {
		if text, ok := textOf(value); ok && !slices.Contains(brokersHeaders, string(name)) {
			dst = appendHeader(dst, v, name, text)
		}
	}
	return dst
}

// replyDestination makes a queue's name into a destination.
func replyDestination(replyTo []byte) []byte {
	if _, _, isDestination := kindOf(string(replyTo)); isDestination {
		return replyTo
	}
	return append([]byte(toReplyQueue), replyTo...)
}

// textOf has no text for a table, an array or void.
func textOf(value amqp.Value) (text []byte, ok bool) {
	if data, ok := value.Bytes(); ok {
		return data, true
	}
	if n, ok := value.Int(); ok {
		return strconv.AppendInt(nil, n, 10), true
	}
	if seconds, ok := value.Timestamp(); ok {
		return strconv.AppendUint(nil, seconds, 10), true
	}
	_, isBool := value.Bool()
	_, isFloat := value.Float()
	_, _, isDecimal := value.Decimal()
	if isBool || isFloat || isDecimal {
		return []byte(value.String()), true
	}
	return nil, false
}
