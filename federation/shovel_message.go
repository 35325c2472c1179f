package federation

import (
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/links"
)

func (r *runner) shovelRewriter(s *links.Shovel, from, dest links.URI) func(*message, *amqp.Properties) bool {
	exchange, key := s.Dest.Exchange, s.Dest.Key
	if s.Dest.Queue != "" {
		exchange, key = new(""), &s.Dest.Queue
	}
	entry := amqp.Table{}.
		Append("shovelled-by", amqp.String(r.cluster().Name)).
		Append("shovel-type", amqp.String("dynamic")).
		Append("shovel-name", amqp.String(s.Name)).
		Append("shovel-vhost", amqp.String(r.id.vhost))
	entry = describeEnd(describeEnd(entry, "src-", from, &s.Source), "dest-", dest, &s.Dest)
	return func(m *message, p *amqp.Properties) bool {
		if exchange != nil {
			m.Exchange = []byte(*exchange)
		}
		if key != nil {
			m.RoutingKey = []byte(*key)
		}
		override(p, &s.Properties)
		if s.ForwardHeaders {
			p.Headers, p.Flags = prepend(p.Headers, "x-shovelled", amqp.Nested(entry)), p.Flags|amqp.HasHeaders
		}
		if s.TimestampHeader {
			const name = "x-shovelled-timestamp"
			p.Headers, p.Flags = p.Headers.Without(name).Append(name, amqp.Int64(time.Now().Unix())), p.Flags|amqp.HasHeaders
		}
		return true
	}
}

func describeEnd(entry amqp.Table, prefix string, uri links.URI, end *links.End) amqp.Table {
	entry = entry.Append(prefix+"uri", amqp.String(uri.Shown))
	if end.Queue != "" {
		return entry.Append(prefix+"queue", amqp.String(end.Queue))
	}
	if end.Exchange != nil {
		entry = entry.Append(prefix+"exchange", amqp.String(*end.Exchange))
	}
	if end.Key != nil {
		entry = entry.Append(prefix+"exchange-key", amqp.String(*end.Key))
	}
	return entry
}

func override(p, with *amqp.Properties) {
	p.Flags |= with.Flags
	replace(with.Flags&amqp.HasContentType, &p.ContentType, with.ContentType)
	replace(with.Flags&amqp.HasContentEncoding, &p.ContentEncoding, with.ContentEncoding)
	replace(with.Flags&amqp.HasDeliveryMode, &p.DeliveryMode, with.DeliveryMode)
	replace(with.Flags&amqp.HasPriority, &p.Priority, with.Priority)
	replace(with.Flags&amqp.HasCorrelationID, &p.CorrelationID, with.CorrelationID)
	replace(with.Flags&amqp.HasReplyTo, &p.ReplyTo, with.ReplyTo)
	replace(with.Flags&amqp.HasExpiration, &p.Expiration, with.Expiration)
	replace(with.Flags&amqp.HasMessageID, &p.MessageID, with.MessageID)
	replace(with.Flags&amqp.HasTimestamp, &p.Timestamp, with.Timestamp)
	replace(with.Flags&amqp.HasType, &p.Type, with.Type)
	replace(with.Flags&amqp.HasUserID, &p.UserID, with.UserID)
	replace(with.Flags&amqp.HasAppID, &p.AppID, with.AppID)
	replace(with.Flags&amqp.HasClusterID, &p.ClusterID, with.ClusterID)
}

func replace[T any](flag uint16, property *T, value T) {
	if flag != 0 {
		*property = value
	}
}
