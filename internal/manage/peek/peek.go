// Package peek reads queued messages without taking them.
package peek

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// Start reads a pinned message, but no more chunks of its body than hold the first bodyBytes.
func Start(bodies command.Bodies, m *command.Message, bodyBytes int) (command.Envelope, error) {
	stored, err := bodies.Read(m.Extent)
	if err != nil {
		return command.Envelope{}, err
	}
	var content command.Content
	if err := content.Open(m, stored, nil); err != nil {
		return command.Envelope{}, err
	}
	var start []byte
	for i := 0; i < len(content.Chunks) && len(start) < bodyBytes; i++ {
		chunk, err := bodies.Read(content.Chunks[i])
		if err != nil {
			return command.Envelope{}, err
		}
		start = append(start, chunk...)
	}
	if len(start) < bodyBytes {
		start = append(start, content.Body...)
	}
	content.Body, content.Properties = start, slices.Clone(content.Properties)
	return content.Envelope, nil
}

// HeadTimestamp is the timestamp property of a queue's first ready message, if it has one.
func HeadTimestamp(broker command.Broker, q *command.QueueInfo) (seconds uint64, found bool) {
	if q.Ready == 0 || q.Type == command.Stream {
		return 0, false
	}
	defer broker.Pin()()
	head, found := paged.Find(broker, func(v command.View) (command.Message, bool) {
		for queued := range v.Browse(q.VHost, q.Name, 0) {
			return queued.Message, true
		}
		return command.Message{}, false
	})
	if !found {
		return 0, false
	}
	envelope, err := Start(broker, &head, 0)
	var properties amqp.Properties
	if err != nil || properties.Parse(envelope.Properties) != nil {
		return 0, false
	}
	return properties.Timestamp, properties.Flags&amqp.HasTimestamp != 0
}
