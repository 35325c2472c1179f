package explain

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/routing"
)

// maxReasonBytes keeps a large header from being quoted whole for each binding.
const maxReasonBytes = 2000

// judge gives each binding its reason. Where the message goes, the router has already said.
type judge struct {
	state   command.Querier
	message routing.Message
	relays  destinations // the exchanges on the way that feed federation links
	listed  map[bool]int // verdicts, by whether they matched
}

// destinations are those that the router reached from one exchange.
type destinations map[command.Destination]bool

func destinationOf(b command.BindingInfo) command.Destination {
	return command.Destination{Name: b.Destination, IsExchange: b.ToExchange}
}

func (j *judge) describe(ctx context.Context, visit *command.ExchangeVisit) (Step, error) {
	x := &visit.Exchange
	j.message.Headers = visit.Headers
	step := Step{
		Name: x.Name, Type: x.Type, RoutesAs: routing.KindOf(x.Type, x.Arguments), Bindings: []Verdict{},
		DelayMillis: int64(visit.Delay), Repeat: visit.Repeat,
	}
	if visit.Repeat {
		return step, nil
	}
	for verdict := range j.verdicts(visit, step.RoutesAs) {
		if err := ctx.Err(); err != nil {
			return step, err
		}
		j.record(&step, verdict)
	}
	if x.HasAlternate {
		step.Alternate = &Alternate{Name: x.Alternate, Used: visit.AlternateUsed, Reason: alternateReason(visit)}
	}
	return step, nil
}

func (j *judge) verdicts(visit *command.ExchangeVisit, kind routing.Kind) iter.Seq[Verdict] {
	reached := destinations{}
	for _, destination := range visit.Matched {
		reached[destination] = true
	}
	bindings := paged.BindingsFrom(j.state, visit.Exchange.VHost, visit.Exchange.Name)
	switch {
	case visit.Exchange.Name == "":
		return slices.Values(byQueueName(j.message.Keys, reached))
	case kind == routing.ConsistentHash:
		return slices.Values(j.byHash(&visit.Exchange, slices.Collect(bindings), reached))
	}
	return func(yield func(Verdict) bool) {
		for b := range bindings {
			if !yield(j.verdict(kind, b, reached[destinationOf(b)])) {
				return
			}
		}
	}
}

// verdict tells apart the bindings that lead to one destination, of which only some may match.
func (j *judge) verdict(kind routing.Kind, b command.BindingInfo, reached bool) Verdict {
	switch {
	case kind == command.RelayType && reached:
		return verdictOn(b, true, "A federation link takes a message that has hops left, and has not been at the link's downstream.")
	case kind == command.RelayType:
		return verdictOn(b, false, "Its x-received-from shows that it has used up the link's max-hops, or has been at the link's downstream.")
	default:
		matches, reason := routing.Explain(kind, b.RoutingKey, b.Arguments, &j.message)
		return verdictOn(b, matches && reached, reason)
	}
}

func verdictOn(b command.BindingInfo, matched bool, reason string) Verdict {
	return Verdict{
		Destination: b.Destination, DestinationType: definitions.DestinationType(b.ToExchange),
		RoutingKey: b.RoutingKey, Arguments: jsontable.Table(b.Arguments), Matched: matched, Reason: reason,
	}
}

// byQueueName stands in for the default exchange's bindings, which the machine does not store.
func byQueueName(keys [][]byte, reached destinations) (verdicts []Verdict) {
	for _, key := range keys {
		b := command.BindingInfo{Binding: command.Binding{Destination: string(key), RoutingKey: string(key)}}
		reason := fmt.Sprintf("The default exchange sends a message to the queue that its key names, here %q", key)
		if !reached[destinationOf(b)] {
			reason += ", and there is no such queue"
		}
		verdicts = append(verdicts, verdictOn(b, reached[destinationOf(b)], reason+"."))
	}
	return verdicts
}

// byHash judges the bindings together, since the hash picks one of them. Their number is bounded.
func (j *judge) byHash(x *command.ExchangeInfo, bindings []command.BindingInfo, reached destinations) (verdicts []Verdict) {
	total := 0
	for _, b := range bindings {
		if !j.relays[destinationOf(b)] {
			weight, _ := strconv.Atoi(b.RoutingKey) // the machine checked it
			total += weight
		}
	}
	picked := slices.IndexFunc(bindings, func(b command.BindingInfo) bool { return reached[destinationOf(b)] && !j.relays[destinationOf(b)] })
	for i, b := range bindings {
		if j.relays[destinationOf(b)] && reached[destinationOf(b)] {
			verdicts = append(verdicts, verdictOn(b, true, "A federation link gets a copy, whichever binding the hash picks."))
			continue
		}
		choice := "another binding"
		if i == picked {
			choice = "this binding"
		}
		reason := fmt.Sprintf("The hash of %s picks %s. This one has a weight of %s in %d.", hashedPart(x), choice, b.RoutingKey, total)
		verdicts = append(verdicts, verdictOn(b, i == picked, reason))
	}
	return verdicts
}

func hashedPart(x *command.ExchangeInfo) string {
	if header, _ := x.Arguments.Get("hash-header"); len(header.Data) > 0 {
		return fmt.Sprintf("the header %q", header.Data)
	}
	if property, _ := x.Arguments.Get("hash-property"); len(property.Data) > 0 {
		return fmt.Sprintf("the property %s", property.Data)
	}
	return "the routing key"
}

func (j *judge) record(step *Step, verdict Verdict) {
	if verdict.Matched {
		step.Matched++
	} else {
		step.Missed++
	}
	if j.listed[verdict.Matched] < maxListed {
		j.listed[verdict.Matched]++
		verdict.Reason = shortened(verdict.Reason)
		step.Bindings = append(step.Bindings, verdict)
	}
}

// shortened cuts the middle, since a reason ends with what the binding wanted.
func shortened(reason string) string {
	if len(reason) <= maxReasonBytes {
		return reason
	}
	return strings.ToValidUTF8(reason[:maxReasonBytes/2]+"…"+reason[len(reason)-maxReasonBytes/2:], "")
}

func alternateReason(visit *command.ExchangeVisit) string {
	switch {
	case visit.AlternateUsed:
		return "No binding matched, so the message goes to the alternate exchange."
	case len(visit.Matched) > 0:
		return "A binding matched, so the alternate exchange is not used."
	default:
		return "No binding matched, and the alternate exchange does not exist."
	}
}
