package jsontable

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/warren-broker/warren/internal/amqp"
)

// Properties are a message's properties as a JSON object, under RabbitMQ's names.
type Properties amqp.Properties

type textProperty struct {
	name string
	flag uint16
	text *[]byte
}

func (p *Properties) texts() []textProperty {
	return []textProperty{
		{"content_type", amqp.HasContentType, &p.ContentType},
		{"content_encoding", amqp.HasContentEncoding, &p.ContentEncoding},
		{"correlation_id", amqp.HasCorrelationID, &p.CorrelationID},
		{"reply_to", amqp.HasReplyTo, &p.ReplyTo},
		{"expiration", amqp.HasExpiration, &p.Expiration},
		{"message_id", amqp.HasMessageID, &p.MessageID},
		{"type", amqp.HasType, &p.Type},
		{"user_id", amqp.HasUserID, &p.UserID},
		{"app_id", amqp.HasAppID, &p.AppID},
		{"cluster_id", amqp.HasClusterID, &p.ClusterID},
	}
}

// MarshalJSON writes the properties that are set.
func (p *Properties) MarshalJSON() ([]byte, error) {
	object := map[string]any{}
	set := func(name string, flag uint16, value any) {
		if p.Flags&flag != 0 {
			object[name] = value
		}
	}
	for _, property := range p.texts() {
		set(property.name, property.flag, string(*property.text))
	}
	set("headers", amqp.HasHeaders, Table(p.Headers))
	set("delivery_mode", amqp.HasDeliveryMode, p.DeliveryMode)
	set("priority", amqp.HasPriority, p.Priority)
	set("timestamp", amqp.HasTimestamp, p.Timestamp)
	return json.Marshal(object)
}

// UnmarshalJSON ignores names that are not properties, as RabbitMQ does.
func (p *Properties) UnmarshalJSON(data []byte) error {
	var table Table
	if err := table.UnmarshalJSON(data); err != nil {
		return fmt.Errorf("properties: %w", err)
	}
	for name, value := range amqp.Table(table).All() {
		if value.Kind == amqp.KindVoid {
			continue
		}
		if err := p.set(string(name), value); err != nil {
			return fmt.Errorf("property %s: %w", name, err)
		}
	}
	return nil
}

func (p *Properties) set(name string, value amqp.Value) (err error) {
	switch name {
	case "headers":
		p.Flags |= amqp.HasHeaders
		return (*Table)(&p.Headers).UnmarshalJSON(AppendValue(nil, value))
	case "delivery_mode":
		p.Flags |= amqp.HasDeliveryMode
		p.DeliveryMode, err = unsigned[uint8](value, math.MaxUint8)
	case "priority":
		p.Flags |= amqp.HasPriority
		p.Priority, err = unsigned[uint8](value, math.MaxUint8)
	case "timestamp":
		p.Flags |= amqp.HasTimestamp
		p.Timestamp, err = unsigned[uint64](value, math.MaxInt64)
	default:
		err = p.setText(name, value)
	}
	return err
}

func (p *Properties) setText(name string, value amqp.Value) error {
	for _, property := range p.texts() {
		if property.name != name {
			continue
		}
		if _, isInteger := value.Int(); !isInteger && value.Kind != amqp.KindString {
			return fmt.Errorf("%.40s is not a string", value)
		}
		p.Flags |= property.flag
		*property.text = []byte(value.String())
		return CheckShort("a value", value.String())
	}
	return nil
}

func unsigned[N uint8 | uint64](value amqp.Value, limit Int) (N, error) {
	var n Int
	if n.UnmarshalJSON(AppendValue(nil, value)) != nil || n < 0 || n > limit {
		return 0, fmt.Errorf("%.40s is not a whole number from 0 to %d", value, limit)
	}
	return N(n), nil
}
