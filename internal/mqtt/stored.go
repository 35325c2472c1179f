package mqtt

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

// A message is stored with AMQP 0-9-1's properties, mapped as RabbitMQ maps them.
const (
	correlationHeader = "x-correlation-id"
	replyKeyHeader    = "x-reply-to-topic"

	// These mark a body that is still in the encoding of AMQP 1.0.
	encodedBodyType        = "amqp-1.0"
	encodedBodyContentType = "message/vnd.rabbitmq.amqp"
)

// These headers hold what that mapping would lose, and only when it would.
const (
	ownPrefix           = "x-mqtt-"
	topicHeader         = ownPrefix + "topic"
	qosHeader           = ownPrefix + "qos"
	retainHeader        = ownPrefix + "retain"
	formatHeader        = ownPrefix + "payload-format"
	contentTypeHeader   = ownPrefix + "content-type"
	responseTopicHeader = ownPrefix + "response-topic"
	userHeader          = ownPrefix + "user-properties"
)

const (
	transient  = 1
	persistent = 2

	// maxExpirySeconds is the longest time to live that a queue takes.
	maxExpirySeconds = 315_360_000
)

// Storer turns publishes into their stored form, in memory that it reuses.
type Storer struct {
	key, properties, text []byte
	headers               amqp.Table
}

// Store returns the routing key and the properties of a PUBLISH, valid until the next call.
func (s *Storer) Store(p *Publish, now func() time.Time) (key, properties []byte) {
	stored := amqp.Properties{Flags: amqp.HasDeliveryMode, DeliveryMode: transient}
	s.headers = s.headers[:0]
	if p.QoS > 0 {
		stored.DeliveryMode = persistent
	}
	if p.QoS == 2 {
		s.headers = s.headers.Append(qosHeader, amqp.Int32(2))
	}
	if p.Retain {
		s.headers = s.headers.Append(retainHeader, amqp.Bool(true))
	}
	if !survivesAsKey(p.Topic) {
		s.addText(topicHeader, p.Topic)
	}
	for property := range p.Properties.All() {
		s.storeProperty(&stored, property, now)
	}
	s.storeUserProperties(p.Properties)
	if len(s.headers) > 0 {
		stored.Flags |= amqp.HasHeaders
		stored.Headers = s.headers
	}
	s.key = AppendKey(s.key[:0], p.Topic)
	s.properties = stored.Append(s.properties[:0])
	return ShortKey(s.key), s.properties
}

func (s *Storer) addText(name string, text []byte) {
	s.headers = s.headers.Append(name, amqp.Value{Kind: amqp.KindString, Data: text})
}

func (s *Storer) storeProperty(stored *amqp.Properties, p Property, now func() time.Time) {
	isShort := len(p.Data) <= amqp.MaxShortString
	switch p.ID {
	case PayloadFormat:
		s.headers = s.headers.Append(formatHeader, amqp.Int32(int32(p.Number)))
	case MessageExpiry:
		s.text = strconv.AppendInt(s.text[:0], int64(min(p.Number, maxExpirySeconds))*1000, 10)
		stored.Flags |= amqp.HasExpiration | amqp.HasTimestamp
		stored.Expiration, stored.Timestamp = s.text, uint64(now().Unix())
	case ContentType:
		if !isShort {
			s.addText(contentTypeHeader, p.Data)
			return
		}
		stored.Flags |= amqp.HasContentType
		stored.ContentType = p.Data
	case CorrelationData:
		if !isShort || !ValidText(p.Data) {
			s.headers = s.headers.Append(correlationHeader, amqp.Value{Kind: amqp.KindBytes, Data: p.Data})
			return
		}
		stored.Flags |= amqp.HasCorrelationID
		stored.CorrelationID = p.Data
	case ResponseTopic:
		s.key = AppendKey(s.key[:0], p.Data)
		s.addText(replyKeyHeader, ShortKey(s.key))
		if !survivesAsKey(p.Data) {
			s.addText(responseTopicHeader, p.Data)
		}
	}
}

// storeUserProperties makes each a header. If one cannot be, or shares its name
// with another, the whole list is kept as well.
func (s *Storer) storeUserProperties(properties Properties) {
	// Looking for a repeated name takes a pass over the headers, so a long list is kept without looking.
	const mostCompared = 32
	count, faithful, first := 0, true, len(s.headers)
	for p := range properties.All() {
		if p.ID != UserProperty {
			continue
		}
		count++
		repeated := false
		if count <= mostCompared {
			_, repeated = s.headers[first:].Get(string(p.Name))
		}
		if repeated || len(p.Name) > amqp.MaxShortString || isReserved(p.Name) {
			faithful = false
			continue
		}
		s.addText(string(p.Name), p.Data)
	}
	if faithful && count <= mostCompared {
		return
	}
	var list Properties
	for p := range properties.All() {
		if p.ID == UserProperty {
			list = list.Append(p)
		}
	}
	s.headers = s.headers.Append(userHeader, amqp.Value{Kind: amqp.KindBytes, Data: list})
}

// isReserved tells whether a header means something else than a user property.
func isReserved(name []byte) bool {
	return bytes.HasPrefix(name, []byte(ownPrefix)) ||
		slices.Contains([]string{"CC", "BCC", correlationHeader, replyKeyHeader}, string(name))
}

// QoSOf is the QoS that a stored message was published with, in any protocol.
func QoSOf(stored *amqp.Properties) uint8 {
	if stored.DeliveryMode != persistent {
		return 0
	}
	value, _ := stored.Headers.Get(qosHeader)
	if qos, _ := value.Int(); qos == 2 {
		return 2
	}
	return 1
}

// RetainOf tells whether a stored message was published with the retain flag.
func RetainOf(stored *amqp.Properties) bool {
	value, _ := stored.Headers.Get(retainHeader)
	retain, _ := value.Bool()
	return retain
}

// ExactTopic returns the topic of a message whose key does not tell it, or nil.
// Any publisher can set the header, and topic permissions check only the key,
// so the two must agree.
func ExactTopic(key []byte, headers amqp.Table) []byte {
	value, given := headers.Get(topicHeader)
	if !given || !isText(value) || !ValidTopic(value.Data) {
		return nil
	}
	var scratch [amqp.MaxShortString + 1]byte
	start := value.Data[:min(len(value.Data), len(scratch))]
	if !bytes.Equal(ShortKey(AppendKey(scratch[:0], start)), key) {
		return nil
	}
	return value.Data
}

// AppendTopic appends the topic of a stored message.
func AppendTopic(dst, key []byte, headers amqp.Table) []byte {
	if exact := ExactTopic(key, headers); exact != nil {
		return append(dst, exact...)
	}
	return AppendTopicOfKey(dst, key)
}

func isText(v amqp.Value) bool {
	return v.Kind == amqp.KindString && len(v.Data) <= maxStringBytes && ValidText(v.Data)
}

// AppendStored adds the properties that a stored message has for a subscriber,
// but for its expiry. It leaves out whatever MQTT cannot carry.
func (list Properties) AppendStored(stored *amqp.Properties) Properties {
	if string(stored.Type) == encodedBodyType {
		list = list.AppendData(ContentType, []byte(encodedBodyContentType))
	} else if stored.Flags&amqp.HasContentType != 0 && ValidText(stored.ContentType) {
		list = list.AppendData(ContentType, stored.ContentType)
	} else if value, _ := stored.Headers.Get(contentTypeHeader); isText(value) {
		list = list.AppendData(ContentType, value.Data)
	}
	if stored.Flags&amqp.HasCorrelationID != 0 {
		list = list.AppendData(CorrelationData, stored.CorrelationID)
	} else if value, _ := stored.Headers.Get(correlationHeader); isBinary(value) {
		list = list.AppendData(CorrelationData, value.Data)
	}
	if len(stored.Headers) == 0 {
		return list
	}
	value, _ := stored.Headers.Get(formatHeader)
	if format, given := value.Int(); given && (format == 0 || format == 1) {
		list = list.AppendNumber(PayloadFormat, uint32(format))
	}
	if value, _ := stored.Headers.Get(responseTopicHeader); isText(value) && ValidTopic(value.Data) {
		list = list.AppendData(ResponseTopic, value.Data)
	} else if value, _ := stored.Headers.Get(replyKeyHeader); isText(value) {
		list = list.AppendData(ResponseTopic, AppendTopicOfKey(nil, value.Data))
	}
	return list.appendUserProperties(stored.Headers)
}

func isBinary(v amqp.Value) bool {
	return (v.Kind == amqp.KindString || v.Kind == amqp.KindBytes) && len(v.Data) <= maxStringBytes
}

func (list Properties) appendUserProperties(headers amqp.Table) Properties {
	if kept, given := headers.Get(userHeader); given && Properties(kept.Data).check(userOnly) == nil {
		return append(list, kept.Data...)
	}
	for name, value := range headers.All() {
		text, isScalar := scalarText(value)
		if isScalar && !isReserved(name) && ValidText(name) {
			list = list.Append(Property{ID: UserProperty, Name: name, Data: text})
		}
	}
	return list
}

func scalarText(v amqp.Value) (text []byte, ok bool) {
	switch v.Kind {
	case amqp.KindString, amqp.KindBytes:
		return v.Data, len(v.Data) <= maxStringBytes && ValidText(v.Data)
	case amqp.KindArray, amqp.KindTable, amqp.KindVoid:
		return nil, false
	default:
		return []byte(v.String()), true
	}
}
