package amqp10

import "github.com/warren-broker/warren/internal/amqp"

// maxSummaryValueBytes bounds the body that a Summary decodes.
const maxSummaryValueBytes = 64 << 10

// Summary tells an operator what the 0-9-1 form of a stored message does not
// show: its other properties, and the content of a body that is one value, if
// all of it is given. It is nil for a message that did not come in AMQP 1.0.
func Summary(sections, body []byte) (summary amqp.Table) {
	if sections == nil {
		return nil
	}
	var m Message
	m.ParseStored(sections)
	for _, field := range []int{ToField, SubjectField, AbsoluteExpiryTimeField, GroupSequenceField, ReplyToGroupIDField} {
		if value := Content(m.Properties).At(field); !value.IsNull() {
			summary = appendField(summary, []byte(PropertyNames[field]), value)
		}
	}
	if len(m.BodyPrefix) > 0 {
		return summary.Append("body", amqp.String("data"))
	}
	section, _, _ := ReadValue(body)
	kind, value := section.Type()
	if kind != ValueType || len(body) > maxSummaryValueBytes || value.Validate() != nil {
		return summary.Append("body", amqp.String("sections"))
	}
	return appendField(summary.Append("body", amqp.String("value")), []byte("value"), value)
}
