package api

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

// tracedMessage has the address that a message was published with, however it has moved since.
type tracedMessage struct {
	Message       string `json:"message"`
	Exchange      string `json:"exchange"`
	RoutingKey    string `json:"routing_key"`
	MessageID     string `json:"message_id,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	Bytes         uint32 `json:"payload_bytes"`

	headers amqp.Table
	died    []command.Death
}

// readTraced gives what it knows of a message that cannot be read.
func readTraced(bodies command.Bodies, m *command.Message) *tracedMessage {
	traced := &tracedMessage{Message: fmt.Sprintf("%d.%d", m.Extent.Index, m.Extent.Offset), Bytes: m.BodyBytes, died: m.Overlay.Changes().Deaths}
	var envelope command.Envelope
	var properties amqp.Properties
	stored, err := bodies.Read(m.Extent)
	if err != nil || envelope.Parse(stored) != nil || properties.Parse(envelope.Properties) != nil {
		return traced
	}
	traced.Exchange, traced.RoutingKey, traced.headers = string(envelope.Exchange), string(envelope.RoutingKey), slices.Clone(properties.Headers)
	traced.MessageID, traced.CorrelationID = string(properties.MessageID), string(properties.CorrelationID)
	return traced
}

// traceFilter picks the events that meet all of its conditions.
type traceFilter struct {
	query   url.Values
	headers map[string]string
	keys    routing.Index[bool] // has the one pattern
}

func parseTraceFilter(query url.Values) (traceFilter, error) {
	filter := traceFilter{query: query, headers: map[string]string{}}
	for name := range query {
		if known := []string{"exchange", "routing_key", "queue", "message_id", "correlation_id", "header"}; !slices.Contains(known, name) {
			return filter, badRequest("unknown filter %.40q: use %s", name, strings.Join(known, ", "))
		}
	}
	for _, pair := range query["header"] {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return filter, badRequest("the header %.40q is not NAME=VALUE", pair)
		}
		filter.headers[name] = value
	}
	pattern := query.Get("routing_key")
	if err := jsontable.CheckShort("routing_key", pattern); err != nil {
		return filter, invalid(err)
	}
	filter.keys, _ = routing.NewIndex[bool](routing.Topic)
	filter.keys.Add(pattern, nil, true)
	return filter, nil
}

// matches lets a purge or a deletion pass any condition on messages, since it may have taken such a one.
func (f traceFilter) matches(e *command.TraceEvent, m *tracedMessage) bool {
	if queue := f.query.Get("queue"); queue != "" && e.Queue != queue && !slices.Contains(e.To, queue) && !m.diedIn(queue) {
		return false
	}
	if m == nil {
		return true
	}
	for name, wanted := range f.headers {
		value, found := m.headers.Get(name)
		if text, isText := value.Text(); !found || isText && text != wanted || !isText && value.String() != wanted {
			return false
		}
	}
	is := func(name, value string) bool { return !f.query.Has(name) || f.query.Get(name) == value }
	return (is("exchange", m.Exchange) || m.Exchange == "" && is("exchange", defaultExchange)) &&
		is("message_id", m.MessageID) && is("correlation_id", m.CorrelationID) &&
		(!f.query.Has("routing_key") || f.matchesKey(m.RoutingKey))
}

func (f traceFilter) matchesKey(key string) bool {
	return len(f.keys.Match(&routing.Message{Keys: [][]byte{[]byte(key)}}, nil)) > 0
}

func (m *tracedMessage) diedIn(queue string) bool {
	return m != nil && slices.ContainsFunc(m.died, func(d command.Death) bool { return d.Queue == queue })
}
