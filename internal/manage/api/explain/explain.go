// Package explain puts into words the way that the machine's router would take
// with a message, and says why each binding on it does or does not match.
package explain

import (
	"context"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/routing"
)

// maxListed bounds the notes of a Result, its matched bindings, and again the
// missed ones. The other bindings are still counted.
const maxListed = 1000

// Result is a message's way.
type Result struct {
	Routed    bool     `json:"routed"` // as a publish would say: one that is held, or is a repeat, is not returned
	Queues    []string `json:"queues"` // that get it, at once or after a delay
	Exchanges []Step   `json:"exchanges"`
	Notes     []string `json:"notes"` // on delays, repeats and refusals
}

// Step is one exchange on the way.
type Step struct {
	Name      string     `json:"name"`
	Type      string     `json:"type"`
	Matched   int        `json:"matched_count"`
	Missed    int        `json:"missed_count"`
	Bindings  []Verdict  `json:"bindings"`
	Alternate *Alternate `json:"alternate,omitempty"`

	RoutesAs    routing.Kind `json:"routes_as"`
	DelayMillis int64        `json:"delay_ms,omitempty"`
	Repeat      bool         `json:"repeat,omitempty"`
}

// Verdict is the judgement of one binding.
type Verdict struct {
	Destination     string          `json:"destination"`
	DestinationType string          `json:"destination_type"`
	RoutingKey      string          `json:"routing_key"`
	Arguments       jsontable.Table `json:"arguments"`
	Matched         bool            `json:"matched"`
	Reason          string          `json:"reason"`
}

// Alternate tells whether the message went on to an exchange's alternate.
type Alternate struct {
	Name   string `json:"name"`
	Used   bool   `json:"used"`
	Reason string `json:"reason"`
}

// Route explains a publish to an exchange. One that is missing is an amqp.NotFound.
func Route(ctx context.Context, state command.Querier, vhost, exchange, routingKey string, properties *amqp.Properties) (Result, error) {
	way := paged.Read(state, func(v command.View) command.Explanation {
		return v.Explain(vhost, exchange, routingKey, properties, command.Millis(time.Now().UnixMilli()))
	})
	if way.Err != nil {
		return Result{}, way.Err
	}
	result := Result{Routed: way.Routed, Queues: []string{}, Notes: notesOn(&way, properties.Headers)}
	for _, queue := range way.Queues {
		if !queue.Repeat {
			result.Queues = append(result.Queues, queue.Name)
		}
	}
	slices.Sort(result.Queues)

	j := judge{state: state, message: routing.Message{Keys: way.Keys}, relays: destinations{}, listed: map[bool]int{}}
	for _, visit := range way.Exchanges {
		j.relays[command.Destination{Name: visit.Exchange.Name, IsExchange: true}] = visit.Exchange.Type == command.RelayType
	}
	for i := range way.Exchanges {
		step, err := j.describe(ctx, &way.Exchanges[i])
		if err != nil {
			return Result{}, err
		}
		result.Exchanges = append(result.Exchanges, step)
	}
	return result, nil
}
