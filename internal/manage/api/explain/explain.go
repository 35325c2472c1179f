// Package explain follows a message through a vhost's exchanges without
// publishing it, and says why each binding on the way does or does not match.
//
// It may import routing, internal/amqp, internal/command, internal/amqp/jsontable and internal/command/paged.
package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/routing"
)

// maxListed bounds the matched bindings in a Result, and again the missed ones.
// The rest are still judged and counted.
const maxListed = 1000

// maxReasonBytes keeps a large header from being quoted whole for each binding.
const maxReasonBytes = 2000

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

type walk struct {
	state   command.Querier
	vhost   string
	message routing.Message
	now     command.Millis

	pending []command.ExchangeInfo
	exists  map[string]bool // the exchanges looked at so far
	queues  map[string]bool
	listed  map[bool]int

	released map[string]bool // the exchanges that route it after a delay; none holds it again
	stopped  bool            // it is held or dropped somewhere
	notes    []string
}

// Route explains a publish to an exchange. One that is missing is an amqp.NotFound.
func Route(ctx context.Context, state command.Querier, vhost, exchange, routingKey string, properties *amqp.Properties) (Result, error) {
	keys, err := keysOf(routingKey, properties.Headers)
	if err != nil {
		return Result{}, err
	}
	w := walk{
		state: state, vhost: vhost, now: command.Millis(time.Now().UnixMilli()),
		message: routing.Message{Keys: keys, Headers: properties.Headers, Properties: properties.Append(nil)},
		exists:  map[string]bool{}, queues: map[string]bool{}, listed: map[bool]int{}, released: map[string]bool{}, notes: []string{},
	}
	if !w.reach(exchange) {
		return Result{}, amqp.ChannelError(amqp.NotFound, "no exchange '%s' in vhost '%s'", exchange, vhost)
	}
	var result Result
	for i := 0; i < len(w.pending); i++ {
		known := len(w.pending)
		step, err := w.visit(ctx, w.pending[i])
		if err != nil {
			return Result{}, err
		}
		for _, next := range w.pending[known:] {
			w.released[next.Name] = w.released[step.Name]
		}
		result.Exchanges = append(result.Exchanges, step)
	}
	result.Queues = slices.AppendSeq([]string{}, maps.Keys(w.queues))
	slices.Sort(result.Queues)
	result.Queues = slices.DeleteFunc(result.Queues, w.isRepeatIn)
	w.noteSurprises(&result)
	result.Routed, result.Notes = len(result.Queues) > 0 || w.stopped, w.notes
	return result, nil
}

func keysOf(routingKey string, headers amqp.Table) ([][]byte, error) {
	keys := [][]byte{[]byte(routingKey)}
	for _, name := range []string{"CC", "BCC"} {
		list, found := headers.Get(name)
		if found && list.Kind != amqp.KindArray {
			return nil, amqp.ChannelError(amqp.PreconditionFailed, "the header %s must be an array of strings", name)
		}
		for element := range list.Elements() {
			if element.Kind == amqp.KindString && len(element.Data) <= amqp.MaxShortString {
				keys = append(keys, element.Data)
			}
		}
	}
	return keys, nil
}

// reach queues an exchange for its one visit, and tells whether it exists.
func (w *walk) reach(name string) bool {
	if found, seen := w.exists[name]; seen {
		return found
	}
	exchange, found := paged.Find(w.state, func(v command.View) (command.ExchangeInfo, bool) { return v.Exchange(w.vhost, name) })
	w.exists[name] = found
	if found {
		w.pending = append(w.pending, exchange)
	}
	return found
}

func (w *walk) visit(ctx context.Context, exchange command.ExchangeInfo) (Step, error) {
	step := Step{Name: exchange.Name, Type: exchange.Type, RoutesAs: routing.KindOf(exchange.Type, exchange.Arguments), Bindings: []Verdict{}}
	switch w.passGate(&step); {
	case step.Repeat:
		return step, nil
	case exchange.Name == "":
		w.visitDefault(&step)
		return step, nil
	case step.RoutesAs == routing.ConsistentHash:
		w.visitHash(&step, exchange)
	default:
		for b := range paged.BindingsFrom(w.state, w.vhost, exchange.Name) {
			if err := ctx.Err(); err != nil {
				return step, err
			}
			verdict := verdictOn(b)
			verdict.Matched, verdict.Reason = routing.Explain(step.RoutesAs, b.RoutingKey, b.Arguments, &w.message)
			w.record(&step, verdict)
		}
	}
	if exchange.HasAlternate {
		step.Alternate = w.fallBack(exchange.Alternate, step.Matched)
	}
	return step, nil
}

func verdictOn(b command.BindingInfo) Verdict {
	verdict := Verdict{Destination: b.Destination, DestinationType: "queue", RoutingKey: b.RoutingKey, Arguments: jsontable.Table(b.Arguments)}
	if b.ToExchange {
		verdict.DestinationType = "exchange"
	}
	return verdict
}

func (w *walk) visitDefault(step *Step) {
	for _, key := range w.message.Keys {
		name := string(key)
		_, found := paged.Find(w.state, func(v command.View) (command.QueueInfo, bool) { return v.Queue(w.vhost, name) })
		reason := fmt.Sprintf("The default exchange sends a message to the queue that its key names, here %q", name)
		if !found {
			reason += ", and there is no such queue"
		}
		w.record(step, Verdict{Destination: name, DestinationType: "queue", RoutingKey: name, Matched: found, Reason: reason + "."})
	}
}

func (w *walk) record(step *Step, verdict Verdict) {
	w.listed[verdict.Matched]++
	if w.listed[verdict.Matched] <= maxListed {
		verdict.Reason = shortened(verdict.Reason)
		step.Bindings = append(step.Bindings, verdict)
	}
	if !verdict.Matched {
		step.Missed++
		return
	}
	step.Matched++
	if verdict.DestinationType == "exchange" {
		w.reach(verdict.Destination)
	} else {
		w.queues[verdict.Destination] = true
	}
}

// shortened cuts the middle, since a reason ends with what the binding wanted.
func shortened(reason string) string {
	if len(reason) <= maxReasonBytes {
		return reason
	}
	return strings.ToValidUTF8(reason[:maxReasonBytes/2]+"…"+reason[len(reason)-maxReasonBytes/2:], "")
}

func (w *walk) fallBack(name string, matched int) *Alternate {
	switch {
	case matched > 0:
		return &Alternate{Name: name, Reason: "A binding matched, so the alternate exchange is not used."}
	case w.reach(name):
		return &Alternate{Name: name, Used: true, Reason: "No binding matched, so the message goes to the alternate exchange."}
	default:
		return &Alternate{Name: name, Reason: "No binding matched, and the alternate exchange does not exist."}
	}
}
