package federation

import (
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func toPublishing(e *command.Envelope) (amqp091.Publishing, error) {
	var p amqp.Properties
	if err := p.Parse(e.Properties); err != nil {
		return amqp091.Publishing{}, err
	}
	publishing := amqp091.Publishing{
		Headers: toTable(p.Headers), ContentType: string(p.ContentType), ContentEncoding: string(p.ContentEncoding),
		DeliveryMode: p.DeliveryMode, Priority: p.Priority, CorrelationId: string(p.CorrelationID), ReplyTo: string(p.ReplyTo),
		Expiration: string(p.Expiration), MessageId: string(p.MessageID), Type: string(p.Type), UserId: string(p.UserID),
		AppId: string(p.AppID), Body: e.Body,
	}
	if p.Flags&amqp.HasTimestamp != 0 {
		publishing.Timestamp = time.Unix(int64(p.Timestamp), 0)
	}
	return publishing, nil
}

// toTable keeps the type of each field.
func toTable(t amqp.Table) amqp091.Table {
	if len(t) == 0 {
		return nil
	}
	table := amqp091.Table{}
	for name, value := range t.All() {
		if _, repeated := table[string(name)]; !repeated {
			table[string(name)] = toField(value)
		}
	}
	return table
}

func toField(v amqp.Value) any {
	whole, _ := v.Int()
	fraction, _ := v.Float()
	switch v.Kind {
	case amqp.KindBool:
		truth, _ := v.Bool()
		return truth
	case amqp.KindInt8:
		return int8(whole)
	case amqp.KindUint8:
		return uint8(whole)
	case amqp.KindInt16:
		return int16(whole)
	case amqp.KindUint16:
		return uint16(whole)
	case amqp.KindInt32:
		return int32(whole)
	case amqp.KindUint32:
		return uint32(whole)
	case amqp.KindInt64, amqp.KindSpecInt64:
		return whole
	case amqp.KindFloat32:
		return float32(fraction)
	case amqp.KindFloat64:
		return fraction
	case amqp.KindDecimal:
		digits, scale, _ := v.Decimal()
		return amqp091.Decimal{Scale: scale, Value: digits}
	case amqp.KindString:
		return string(v.Data)
	case amqp.KindBytes:
		return v.Data
	case amqp.KindTimestamp:
		seconds, _ := v.Timestamp()
		return time.Unix(int64(seconds), 0)
	case amqp.KindTable:
		return toTable(v.Data)
	case amqp.KindArray:
		elements := []any{}
		for element := range v.Elements() {
			elements = append(elements, toField(element))
		}
		return elements
	default:
		return nil
	}
}
